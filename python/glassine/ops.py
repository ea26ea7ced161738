"""Functions on tensors, with the signatures of `mindspore.ops`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._autograd import no_grad as _no_grad
from ._core import (
    Tensor,
    abs,
    add,
    arange,
    broadcast_to,
    cast,
    clone,
    cos,
    cross_entropy,
    dense,
    div,
    eq,
    erf,
    exp,
    full,
    gather,
    gather_elements,
    ge,
    gt,
    le,
    log,
    log_softmax,
    logical_and,
    logical_not,
    logical_or,
    lt,
    matmul,
    maximum,
    minimum,
    mul,
    ne,
    neg,
    ones,
    permute,
    pow,
    rand,
    randn,
    randperm,
    relu,
    reshape,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    squeeze,
    stop_gradient,
    sub,
    swapaxes,
    tanh,
    unsqueeze,
    where,
    zeros,
)
from ._errors import bad_argument as _bad_argument

if TYPE_CHECKING:
    from ._core import DTypeLike, Ints, Operand

equal, not_equal, less, less_equal, greater, greater_equal = eq, ne, lt, le, gt, ge
transpose = permute


def zeros_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Zeros in the shape of `input`."""
    return zeros(input.shape, input.dtype if dtype is None else dtype)


def ones_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Ones in the shape of `input`."""
    return ones(input.shape, input.dtype if dtype is None else dtype)


def assign(variable: Tensor, value: Operand) -> Tensor:
    """Overwrites `variable`, outside any gradient."""
    with _no_grad():
        return variable.copy_(value)


def sum(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The sum over some axes, or all."""
    return Tensor.sum(input, dim, keepdim, dtype=dtype)


def mean(x: Tensor, axis: Ints | None = None, keep_dims: bool = False) -> Tensor:
    """The mean over some axes, or all."""
    return Tensor.mean(x, axis, keep_dims)


def amax(input: Tensor, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The largest value over some axes, or all."""
    return Tensor.amax(input, axis, keepdims)


def amin(input: Tensor, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The smallest value over some axes, or all."""
    return Tensor.amin(input, axis, keepdims)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The first position of the largest value."""
    return Tensor.argmax(input, dim, keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The first position of the smallest value."""
    return Tensor.argmin(input, axis, keepdims)


def softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis."""
    return Tensor.softmax(input if dtype is None else cast(input, dtype), axis)


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """A view with a new axis of size 1."""
    return unsqueeze(input_x, axis)


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """The axes from `start_dim` to `end_dim` as one, in row-major ('C') or column-major ('F') order."""
    if order not in ("C", "F"):
        raise _bad_argument("flatten", "order", order, "'C' or 'F'")
    if isinstance(input, Tensor) and input.ndim < 2:
        start_dim = 0 if start_dim == 1 else start_dim
    return Tensor.flatten(input if order == "C" else input.T, start_dim, end_dim)


def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """Whole slices along an axis."""
    return gather(input, index, axis)


__all__ = [
    "abs",
    "add",
    "amax",
    "amin",
    "arange",
    "argmax",
    "argmin",
    "assign",
    "broadcast_to",
    "cast",
    "clone",
    "cos",
    "cross_entropy",
    "dense",
    "div",
    "eq",
    "equal",
    "erf",
    "exp",
    "expand_dims",
    "flatten",
    "full",
    "gather",
    "gather_elements",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "index_select",
    "le",
    "less",
    "less_equal",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "lt",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "mul",
    "ne",
    "neg",
    "not_equal",
    "ones",
    "ones_like",
    "permute",
    "pow",
    "rand",
    "randn",
    "randperm",
    "relu",
    "reshape",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "squeeze",
    "stop_gradient",
    "sub",
    "sum",
    "swapaxes",
    "tanh",
    "transpose",
    "unsqueeze",
    "where",
    "zeros",
    "zeros_like",
]
