"""The tensors of a kernel, and the annotations of its parameters."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NoReturn, TypeAlias

from .._core import DType
from .._errors import bad_argument
from ._scalars import Size, as_sizes
from ._trace import active_trace
from ._values import Number, Value, as_number, temporary


class Axis(enum.Enum):
    STATIC = "STATIC"
    DYNAMIC = "DYNAMIC"

    def __repr__(self) -> str:
        return self.value


def as_dtype(op: str, arg: str, given: object) -> DType:
    if not isinstance(given, DType) or given.is_complex or given == DType.qint4x2:
        raise bad_argument(op, arg, given, "a dtype of glassine.tile, such as DT_FP32", TypeError)
    return given


@dataclass(frozen=True)
class Declaration:
    """What a parameter takes."""

    axes: tuple[int | Axis, ...] = ()
    has_more_axes: bool = True  # They are static.
    dtype: DType | None = None

    @staticmethod
    def parse(shape: object, dtype: object) -> Declaration:
        if shape is not None and shape is not ... and not isinstance(shape, list | tuple):
            raise bad_argument("Tensor", "shape", shape, "a list of sizes", TypeError)
        axes = list(shape) if isinstance(shape, list | tuple) else []
        has_more_axes = not axes or axes[-1] is ...
        axes = axes[:-1] if has_more_axes else axes
        if not all(isinstance(axis, Axis) or (hasattr(axis, "__index__") and axis >= 0) for axis in axes):
            raise bad_argument(
                "Tensor", "shape", shape, "sizes, STATIC and DYNAMIC, and perhaps a last `...`"
            )
        known = tuple(axis if isinstance(axis, Axis) else int(axis) for axis in axes)
        return Declaration(
            known, has_more_axes, None if dtype is None else as_dtype("Tensor", "dtype", dtype)
        )

    def __str__(self) -> str:
        return f"[{', '.join([*map(repr, self.axes), *['...'] * self.has_more_axes])}]"


def _method(name: str, is_reflected: bool = False) -> Any:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        from .. import tile

        return getattr(tile, name)(*((*args, self) if is_reflected else (self, *args)), **kwargs)

    return method


def _in_place(name: str) -> Any:
    def method(self: Tensor, other: Operand) -> Tensor:
        self.move(_method(name)(self, other))
        return self

    return method


class Tensor:
    """A tensor of a kernel.

    In an annotation, `Tensor([DYNAMIC, 64], DT_FP32)` or `Tensor[[DYNAMIC, 64], DT_FP32]` says what a
    parameter takes. Inside a kernel the first makes an uninitialised temporary, which `name` labels when it
    is printed. Most functions of the package that take a tensor first are methods too.
    """

    __array_ufunc__ = None  # So that NumPy's numbers leave the arithmetic to it.
    _declaration: Declaration | None = None
    _held: Value | None = None
    name = ""

    def __init__(
        self,
        shape: Sequence[Size | Axis | EllipsisType] | EllipsisType | None = None,
        dtype: DType | None = None,
        name: str = "",
    ) -> None:
        self.name = name
        if active_trace.get() is None:
            self._declaration = Declaration.parse(shape, dtype)
        else:
            sizes = as_sizes("tensor", "shape", shape)
            self._held = temporary(
                sizes, DType.float32 if dtype is None else as_dtype("tensor", "dtype", dtype)
            )

    def __class_getitem__(cls, key: Any) -> Tensor:
        annotation = cls.__new__(cls)
        shape, dtype = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
        annotation._declaration = Declaration.parse(shape, dtype)
        return annotation

    @property
    def _value(self) -> Value:
        if self._held is None:
            raise TypeError("this Tensor was made outside a kernel, where it is only an annotation")
        return self._held

    @property
    def shape(self) -> list[Any]:
        """Its sizes: ints, and symbolic integers for the dynamic ones."""
        return list(self._value.shape)

    @property
    def valid_shape(self) -> list[Any]:
        """The sizes of the part that holds data."""
        return list(self._value.valid)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._value.dtype

    @property
    def dim(self) -> int:
        """The number of axes."""
        return len(self._value.shape)

    ndim = dim

    def move(self, other: Tensor) -> None:
        """Makes `other` the content of this tensor."""
        from ._windows import move

        move(self._value, value_of("move", "other", other))

    def __getitem__(self, key: Any) -> Any:
        from ._windows import get_item

        return get_item(self._value, key)

    def __setitem__(self, key: Any, value: Operand) -> None:
        from ._windows import set_item

        set_item(self._value, key, operand_of("assemble", "value", value))

    def __getattr__(self, name: str) -> Any:
        from .. import tile

        function = vars(tile).get(name)
        code = getattr(function, "__code__", None)
        if name not in tile.__all__ or code is None or code.co_varnames[:1] != ("input",):
            raise AttributeError(f"a kernel's Tensor has no attribute '{name}'")
        return _method(name).__get__(self)

    __add__, __radd__, __iadd__ = _method("add"), _method("add", True), _in_place("add")
    __sub__, __rsub__, __isub__ = _method("sub"), _method("sub", True), _in_place("sub")
    __mul__, __rmul__, __imul__ = _method("mul"), _method("mul", True), _in_place("mul")
    __truediv__, __rtruediv__, __itruediv__ = _method("div"), _method("div", True), _in_place("div")
    __floordiv__, __rfloordiv__ = _method("floor_div"), _method("floor_div", True)
    __mod__, __rmod__ = _method("remainder"), _method("remainder", True)
    __pow__, __rpow__ = _method("pow"), _method("pow", True)
    __and__ = __rand__ = _method("bitwise_and")
    __or__ = __ror__ = _method("bitwise_or")
    __xor__ = __rxor__ = _method("bitwise_xor")
    __lshift__, __rshift__ = _method("bitwise_left_shift"), _method("bitwise_right_shift")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs"), _method("bitwise_not")
    __lt__, __le__, __gt__, __ge__ = _method("lt"), _method("le"), _method("gt"), _method("ge")
    __eq__, __ne__ = _method("eq"), _method("ne")
    __matmul__ = _method("matmul")
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a tensor has no truth value while its kernel is traced; use `where`, or test an element of a "
            "tensor of integers, such as `flags[i]`"
        )

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(self.shape[0]))

    def __repr__(self) -> str:
        if self._held is None:
            return f"Tensor({self._declaration})"
        return f"Tensor({self.shape}, {self.dtype!r}{f', {self.name!r}' * bool(self.name)})"


Operand: TypeAlias = Tensor | Number


def tensor_of(value: Value) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._held = value
    return tensor


def value_of(op: str, arg: str, given: object) -> Value:
    if not isinstance(given, Tensor):
        raise bad_argument(op, arg, given, "a tensor of the kernel; pass arrays as its arguments", TypeError)
    return given._value


def operand_of(op: str, arg: str, given: object) -> Value | Number:
    number = as_number(given)
    return value_of(op, arg, given) if number is None else number


def axis_of(op: str, arg: str, given: Any, rank: int) -> int:
    if not hasattr(given, "__index__"):
        raise bad_argument(op, arg, given, "an int", TypeError)
    if not -rank <= int(given) < rank:
        raise bad_argument(op, arg, given, f"one of the {rank} axes", IndexError)
    return int(given) % rank
