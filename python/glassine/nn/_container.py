"""Cells that hold other cells."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from .._errors import bad_argument
from ._cell import Cell


class SequentialCell(Cell):
    """Calls cells in turn, each on the last one's result. Takes them singly, as a list or as a dict."""

    def __init__(self, *args: Cell | Sequence[Cell] | Mapping[str, Cell]) -> None:
        super().__init__()
        self._names: list[str] = []
        given: Any = args[0] if len(args) == 1 and isinstance(args[0], Sequence | Mapping) else args
        for name, cell in given.items() if isinstance(given, Mapping) else enumerate(given):
            self._add(str(name), cell)

    def _add(self, name: str, cell: Cell) -> None:
        if not isinstance(cell, Cell):
            raise bad_argument("SequentialCell", "args", cell, "instances of Cell", TypeError)
        if hasattr(self, name):
            raise bad_argument("SequentialCell", "args", name, "a name that is not yet an attribute")
        setattr(self, name, cell)
        self._names.append(name)

    def append(self, cell: Cell) -> Self:
        """Adds a cell at the end."""
        self._add(next(str(i) for i in itertools.count(len(self)) if not hasattr(self, str(i))), cell)
        return self

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Cell]:
        return (getattr(self, name) for name in self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return getattr(self, self._names[index])
        part = SequentialCell()
        part._auto_prefix = False  # The parameters keep their paths in the whole.
        for name in self._names[index]:
            part._add(name, getattr(self, name))
        return part

    def __setitem__(self, index: int, cell: Cell) -> None:
        if not isinstance(cell, Cell):
            raise bad_argument("SequentialCell", "cell", cell, "an instance of Cell", TypeError)
        setattr(self, self._names[index], cell)

    def construct(self, input_data: Any) -> Any:
        cells = self.__dict__
        for name in self._names:
            input_data = cells[name](input_data)
        return input_data
