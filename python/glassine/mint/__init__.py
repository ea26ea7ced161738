"""Functions on tensors, with PyTorch's signatures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._core import (
    Tensor,
    abs,
    add,
    arange,
    broadcast_to,
    clone,
    cos,
    div,
    eq,
    erf,
    exp,
    full,
    ge,
    gt,
    le,
    log,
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
    permute,
    pow,
    rand,
    randn,
    randperm,
    reshape,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    sub,
    tanh,
    unsqueeze,
    where,
)
from ..ops import argmax, ones_like, sum, zeros_like
from . import nn, optim

if TYPE_CHECKING:
    from .._core import DTypeLike, Ints


def zeros(size: Ints, *, dtype: DTypeLike | None = None) -> Tensor:
    """Zeros, float32 unless told otherwise."""
    return _core.zeros(size, dtype)


def ones(size: Ints, *, dtype: DTypeLike | None = None) -> Tensor:
    """Ones, float32 unless told otherwise."""
    return _core.ones(size, dtype)


def mean(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The mean over some axes, or all."""
    return Tensor.mean(input, dim, keepdim, dtype=dtype)


def amax(input: Tensor, dim: Ints = (), keepdim: bool = False) -> Tensor:
    """The largest value over some axes, or all."""
    return Tensor.amax(input, dim, keepdim)


def amin(input: Tensor, dim: Ints = (), keepdim: bool = False) -> Tensor:
    """The smallest value over some axes, or all."""
    return Tensor.amin(input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The first position of the smallest value."""
    return Tensor.argmin(input, dim, keepdim)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two axes exchanged."""
    return _core.swapaxes(input, dim0, dim1)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """The axes from `start_dim` to `end_dim` as one."""
    return Tensor.flatten(input, start_dim, end_dim)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """One element per index along `dim`."""
    return _core.gather_elements(input, dim, index)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Whole slices along an axis."""
    return _core.gather(input, index, dim)


__all__ = [
    "abs",
    "add",
    "amax",
    "amin",
    "arange",
    "argmax",
    "argmin",
    "broadcast_to",
    "clone",
    "cos",
    "div",
    "eq",
    "erf",
    "exp",
    "flatten",
    "full",
    "gather",
    "ge",
    "gt",
    "index_select",
    "le",
    "log",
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
    "nn",
    "ones",
    "ones_like",
    "optim",
    "permute",
    "pow",
    "rand",
    "randn",
    "randperm",
    "reshape",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sqrt",
    "square",
    "sub",
    "sum",
    "tanh",
    "transpose",
    "unsqueeze",
    "where",
    "zeros",
    "zeros_like",
]
