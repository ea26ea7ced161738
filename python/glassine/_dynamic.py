"""Declaring what may change from one call of a compiled function to the next."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

from . import _core
from ._core import DType, Tensor
from ._errors import bad_argument, counted, instance

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")
_DEEPEST = 64


class Symbol:
    """A size that may vary, in the shape of a placeholder.

    It is at least `min` and `divisor`, at most `max` if that is above `min`, and leaves `remainder` when
    divided by `divisor`. With `unique`, all its uses in one call are equal.
    """

    def __init__(
        self, max: int = 0, min: int = 1, divisor: int = 1, remainder: int = 0, unique: bool = False
    ) -> None:
        self.max, self.min = counted("Symbol", "max", max, 0), counted("Symbol", "min", min)
        self.divisor = counted("Symbol", "divisor", divisor)
        self.remainder = counted("Symbol", "remainder", remainder, 0)
        self.unique = instance("Symbol", "unique", unique, bool)
        self._native = _core.Symbol(self.max, self.min, self.divisor, self.remainder, self.unique)

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbol, (self.max, self.min, self.divisor, self.remainder, self.unique)

    def __repr__(self) -> str:
        return "Symbol(max={}, min={}, divisor={}, remainder={}, unique={})".format(*self.__reduce__()[1])


class Placeholder:
    """What `Tensor(shape=(None, 3), dtype=...)` gives: the tensors that an argument may be."""

    def __init__(self, sizes: Iterable[int | Symbol | None] | None, dtype: DType) -> None:
        self.dtype = instance("Tensor", "dtype", dtype, DType)
        self.sizes = None if sizes is None else tuple(sizes)
        for size in self.sizes or ():
            if not (size is None or isinstance(size, Symbol) or (hasattr(size, "__index__") and size >= 0)):
                raise bad_argument("Tensor", "shape", sizes, "sizes of 0 or more, None or Symbols", TypeError)

    @property
    def shape(self) -> tuple[int, ...]:
        """With -1 for a size that varies; (-2,) if the rank does."""
        if self.sizes is None:
            return (-2,)
        return tuple(-1 if size is None or isinstance(size, Symbol) else size for size in self.sizes)

    def _named(self, name: str) -> _core.Placeholder:
        if self.sizes is None:
            return _core.Placeholder(None, self.dtype, name)
        sizes = [size._native if isinstance(size, Symbol) else size for size in self.sizes]
        return _core.Placeholder(sizes, self.dtype, name)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.sizes}, dtype={self.dtype})"


def placeholder_if_free(
    input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
) -> Placeholder | None:
    """Sees each call of `Tensor` that names `shape`."""
    is_free = shape is None or (
        isinstance(shape, tuple | list) and any(size is None or isinstance(size, Symbol) for size in shape)
    )
    if input_data is not None or init is not None or not is_free:
        return None
    return Placeholder(shape, DType.float32 if dtype is None else dtype)


def _pairs(function: str, name: str, declared: Any, given: Any) -> Iterator[tuple[_core.Placeholder, Tensor]]:
    if isinstance(declared, tuple | list):
        if not isinstance(given, tuple | list):
            raise bad_argument(function, name, type(given), "a tuple or a list, as declared", TypeError)
        if len(given) != len(declared):
            raise bad_argument(function, name, len(given), f"{len(declared)} items, as declared")
        for i, pair in enumerate(zip(declared, given, strict=True)):
            yield from _pairs(function, f"{name}[{i}]", *pair)
    elif isinstance(declared, Placeholder | Tensor):
        if not isinstance(given, Tensor):
            raise bad_argument(function, name, given, "a tensor, as declared", TypeError)
        fixed = declared if isinstance(declared, Placeholder) else Placeholder(declared.shape, declared.dtype)
        yield fixed._named(name), given


class Declaration:
    """What some arguments of a function may be. Anything but placeholders and tensors declares nothing."""

    def __init__(
        self, op: str, function: Callable[..., Any], by_position: tuple[Any, ...], by_name: Mapping[str, Any]
    ) -> None:
        import inspect  # Slow to import, and rarely needed.

        self._function = getattr(inspect.unwrap(function), "__qualname__", type(function).__qualname__)
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        if len(by_position) > len(names) and not any(p.kind == p.VAR_POSITIONAL for p in parameters):
            raise bad_argument(
                op, "inputs", len(by_position), f"at most {len(names)}, as {self._function} takes"
            )
        known = [
            p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name != "self"
        ]
        for name in by_name:
            if name not in known:
                raise bad_argument(op, "kwargs", name, f"an argument of {self._function}: one of {known}")
        self.inputs = by_position or tuple(by_name.get(name) for name in names if name != "self")
        # Each with its position, its name and what it may be.
        self._arguments = [
            *((i, names[i] if i < len(names) else str(i), value) for i, value in enumerate(by_position)),
            *((names.index(name) if name in names else None, name, value) for name, value in by_name.items()),
        ]

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        pairs: list[tuple[_core.Placeholder, Tensor]] = []
        for position, name, declared in self._arguments:
            if position is not None and position < len(args):
                pairs += _pairs(self._function, name, declared, args[position])
            elif name in kwargs:
                pairs += _pairs(self._function, name, declared, kwargs[name])
        placeholders, tensors = zip(*pairs, strict=True) if pairs else ((), ())
        return _core.call_declared(self._function, placeholders, tensors, function, args, kwargs)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def enable_dynamic(**kwargs: Any) -> Callable[[_F], _F]:
    """Declares arguments of a compiled function, by name, as placeholders or tuples and lists of them.

    Each call is checked against them, and the first graph serves all their sizes. It goes above or below
    `jit`.
    """
    op = "enable_dynamic"
    if not kwargs:
        raise ValueError(f"{op}: name at least one argument, as in x=Tensor(shape=(None, 3), dtype=float32)")
    for name, value in kwargs.items():
        leaves = list(_leaves(value))
        if not all(isinstance(leaf, Placeholder | Tensor) for leaf in leaves) or not any(
            isinstance(leaf, Placeholder) for leaf in leaves
        ):
            raise bad_argument(
                op, name, value, "a Tensor(shape=...) with a size of None, or several", TypeError
            )

    def decorate(function: Any) -> Any:
        if not callable(function) or isinstance(function, type | _core.CellBase):
            raise bad_argument(op, "function", function, "a function or a method; a cell has set_inputs")
        declaration = Declaration(op, function, (), kwargs)

        @functools.wraps(function)
        def checked(*args: Any, **keywords: Any) -> Any:
            return declaration.call(function, args, keywords)

        return checked

    return decorate


class MutableFloat(float):
    is_in_use: ClassVar[bool] = False  # Until then, no call need look for one.


def _mapped(value: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise TypeError(f"mutable: the data holds itself, or is nested more than {_DEEPEST} deep")
    if type(value) is dict:
        return {key: _mapped(item, change, depth + 1) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, change, depth + 1) for item in value)
    return change(value)


def with_mutables_as(value: Any, convert: Callable[[float], Tensor]) -> Any:
    return _mapped(value, lambda leaf: convert(float(leaf)) if isinstance(leaf, MutableFloat) else leaf)


def _as_mutable(leaf: Any) -> Any:
    if not isinstance(leaf, int | float | Tensor):
        wanted = "bools, ints, floats and tensors, alone or in tuples, lists and dicts"
        raise bad_argument("mutable", "input_data", leaf, wanted, TypeError)
    MutableFloat.is_in_use |= isinstance(leaf, float)
    return MutableFloat(leaf) if isinstance(leaf, float) else leaf


def mutable(input_data: _T, dynamic_len: bool = False) -> _T:
    """Marks the floats in an argument as inputs.

    `grad` can be taken by them, and a traced function replays with their new values. No number, and no tensor
    in a tuple, list or dict, is ever built into a graph, with or without it. `dynamic_len` checks that a
    sequence's items are alike; each length still has a graph of its own.
    """
    if instance("mutable", "dynamic_len", dynamic_len, bool):
        items = input_data if isinstance(input_data, tuple | list) else None
        kinds = {(item.dtype, item.shape) if isinstance(item, Tensor) else type(item) for item in items or ()}
        if items is None or len(kinds) > 1:
            wanted = "with dynamic_len, a tuple or list whose items share their type and shape"
            raise bad_argument("mutable", "input_data", input_data, wanted, TypeError)
    result: _T = _mapped(input_data, _as_mutable)
    return result
