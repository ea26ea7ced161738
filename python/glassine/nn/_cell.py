"""The base class of models."""

from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from .._core import CellBase
from .._parameter import Parameter

_T = TypeVar("_T")


def _unimplemented(self: "Cell", *args: Any, **kwargs: Any) -> Any:
    raise TypeError(f"{type(self).__name__} cannot be called: it defines no `construct` method")


class Cell(CellBase):
    """A function, `construct`, that owns the parameters and cells among its attributes.

    With `auto_prefix`, a parameter's name becomes its path from the outermost cell: `layers.0.weight`.
    """

    construct: Callable[..., Any] = _unimplemented
    training = False
    _auto_prefix = True

    def __init__(self, auto_prefix: bool = True) -> None:
        self._auto_prefix = auto_prefix

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Parameter):
            if value.name == "Parameter":
                value.name = name
        elif isinstance(self.__dict__.get(name), Parameter) and value is not None:
            # Optimizers hold this one, and would go on training it unseen if it were replaced.
            self.__dict__[name].set_data(value)
            return
        elif isinstance(value, Cell) and self._auto_prefix:
            for path, parameter in value.parameters_and_names(name):
                parameter.name = path
        super().__setattr__(name, value)

    def _attributes(self, kind: type[_T]) -> dict[str, _T]:
        return {name: value for name, value in self.__dict__.items() if isinstance(value, kind)}

    def name_cells(self) -> dict[str, "Cell"]:
        """The direct children, by name."""
        return self._attributes(Cell)

    def cells(self) -> list["Cell"]:
        """The direct children."""
        return list(self.name_cells().values())

    def cells_and_names(self, *, name_prefix: str = "") -> Iterator[tuple[str, "Cell"]]:
        """This cell and all below it, each once, with their paths."""
        seen = set()
        pending: list[tuple[str, Cell]] = [(name_prefix, self)]
        while pending:
            path, cell = pending.pop()
            if id(cell) not in seen:
                seen.add(id(cell))
                yield path, cell
                pending += [(_join(path, name), child) for name, child in reversed(cell.name_cells().items())]

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, each once, with their paths. `expand` includes those of the cells below."""
        seen = set()
        for path, cell in self.cells_and_names(name_prefix=name_prefix) if expand else [(name_prefix, self)]:
            for name, parameter in cell._attributes(Parameter).items():
                if id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield _join(path, name), parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        """The parameters, each once."""
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def parameters_dict(self, recurse: bool = True) -> dict[str, Parameter]:
        """The parameters by name."""
        by_name: dict[str, Parameter] = {}
        for parameter in self.get_parameters(recurse):
            if by_name.setdefault(parameter.name, parameter) is not parameter:
                raise ValueError(f"parameters_dict: two parameters are named '{parameter.name}'; rename one")
        return by_name

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        """The parameters that require a gradient."""
        return [parameter for parameter in self.get_parameters(recurse) if parameter.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        """The parameters that require none."""
        return [parameter for parameter in self.get_parameters(recurse) if not parameter.requires_grad]

    def set_train(self, mode: bool = True) -> Self:
        """Sets `training` on this cell and all below it."""
        for _, cell in self.cells_and_names():
            cell.training = mode
        return self

    def extend_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        children = "".join(
            f"\n({name}): {cell!r}".replace("\n", "\n  ") for name, cell in self.name_cells().items()
        )
        return f"{type(self).__name__}({self.extend_repr()}{children}" + ("\n)" if children else ")")


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
