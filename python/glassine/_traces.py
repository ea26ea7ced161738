"""A trace's tables as NumPy columns."""

from __future__ import annotations

import json
import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from . import _profiler


class TraceWarning(UserWarning):
    """Events are missing from a trace or may be, or a folder holds other runs too."""


class Table(dict[str, "NDArray[Any]"]):
    """Columns of one length, by name.

    Numbers are int64 or float64, and text is `str` objects or None. An integer column with unknown values
    is a masked array, and an unknown float is NaN.
    """

    def __init__(
        self, columns: Iterable[tuple[str, NDArray[Any], NDArray[np.bool_], list[str] | None]] = ()
    ) -> None:
        import numpy as np  # Importing it is most of a short program's start.

        super().__init__()
        self._categories: dict[str, tuple[NDArray[Any], NDArray[np.int64], list[str]]] = {}
        for name, values, is_null, texts in columns:
            if texts is not None:
                codes = np.where(is_null, -1, values)
                self[name] = np.array([*texts, None], dtype=object)[codes]
                self._categories[name] = (self[name], codes, texts)
            else:
                self[name] = (
                    np.ma.masked_array(values, is_null)
                    if values.dtype.kind == "i" and is_null.any()
                    else values
                )

    def to_pandas(self) -> Any:
        """A DataFrame that shares the numbers' memory.

        Text becomes categories, and integers with unknown values become `Int64`.
        `pandas.DataFrame(table)` works too, but turns those into floats, which round a timestamp.
        """
        import numpy as np
        import pandas as pd

        def convert(name: str, values: NDArray[Any]) -> Any:
            if isinstance(values, np.ma.MaskedArray):
                return pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
            if name not in self._categories or self._categories[name][0] is not values:
                return values
            _, codes, texts = self._categories[name]
            return pd.Categorical.from_codes(codes, texts).remove_unused_categories()

        return pd.DataFrame({name: convert(name, values) for name, values in self.items()}, copy=False)


class Profile(Mapping[str, Table]):
    """A run's tables, by name or as attributes. Each is computed when it is first asked for."""

    def __init__(self, run: _profiler.Profile, names: list[str]) -> None:
        self._run = run
        self._names = names
        self._tables: dict[str, Table] = {}

    def table(self, name: str, columns: Iterable[str] = ()) -> Table:
        """A table afresh, with only these columns if any are named."""
        return Table(self._run.table(name, [columns] if isinstance(columns, str) else list(columns)))

    def query(self, sql: str) -> Table:
        """The result of one SELECT statement over the tables."""
        return Table(self._run.query(sql))

    def summary(self) -> dict[str, Any]:
        """What `glassine summary --json` prints."""
        summary: dict[str, Any] = json.loads(self._run.summary_json())
        return summary

    def __getitem__(self, name: str) -> Table:
        if name not in self._names:
            raise KeyError(f"there is no table {name!r}; choose from {', '.join(self._names)}")
        if name not in self._tables:
            self._tables[name] = self.table(name)
        return self._tables[name]

    def __getattr__(self, name: str) -> Table:
        if name.startswith("_") or name not in self._names:
            raise AttributeError(f"a Profile has no table or attribute {name!r}")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._names]

    def __repr__(self) -> str:
        return f"<Profile of {os.fsdecode(self._run.path())!r}: {', '.join(self._names)}>"


def number_list(function: str, name: str, numbers: int | str | Iterable[int] | None) -> str:
    if numbers is None:
        return ""
    if not isinstance(numbers, str):
        items = numbers if isinstance(numbers, Iterable) else [numbers]
        numbers = ",".join(str(operator.index(number)) for number in items)
    if not numbers:
        raise ValueError(f"{function}: argument '{name}': got none, wanted at least one, or None for all")
    return numbers


def encode_path(function: str, argument: str, path: str | os.PathLike[str]) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError(f"{function}: argument '{argument}': got a zero byte, which no path holds")
    return name


def open_run(
    path: bytes, capture: str = "", ranks: str = "", steps: str = "", threads: int = 0
) -> _profiler.Profile:
    """Reads a run, and warns the caller's caller of what it has lost."""
    from . import _profiler

    run = _profiler.Profile(path, capture, ranks, steps, threads)
    for message in run.losses():
        warnings.warn(message, TraceWarning, stacklevel=3)
    return run


def load(
    path: str | os.PathLike[str],
    *,
    ranks: int | str | Iterable[int] | None = None,
    steps: int | str | Iterable[int] | None = None,
    capture: int | str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> Profile:
    """Reads a trace, a profiler's folder or a folder above it, as the `glassine` command does.

    `ranks` and `steps` are numbers or a text such as "0,2,5-7". `capture` chooses another run than the
    newest, by its number or a part of its path. All the chosen ranks stay in memory.
    """
    from . import _profiler

    if threads is not None and not 1 <= operator.index(threads) <= 4096:
        raise ValueError(f"load: argument 'threads': got {threads}, wanted 1 to 4096")
    name = encode_path("load", "path", path)
    choice = "" if capture is None else str(capture) if isinstance(capture, int) else os.fspath(capture)
    run = open_run(
        name, choice, number_list("load", "ranks", ranks), number_list("load", "steps", steps), threads or 0
    )
    return Profile(run, _profiler.table_names())
