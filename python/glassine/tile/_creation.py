"""New tensors, and copies that repeat, join, pad or mask."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from .._core import DType
from .._errors import bad_argument, counted, instance, one_of
from ._elementwise import broadcast, cast, eq, ge, le, require_fits, sub, where
from ._scalars import Size, SymbolicScalar, agreed, as_sizes, at_most, greatest, least, require, same
from ._shapes import require_full, unsqueeze
from ._tensor import Tensor, as_dtype, axis_of, operand_of, tensor_of, value_of
from ._values import WHOLE_AXIS, Number, Value, as_number, call
from ._windows import assemble, view


def _shape(op: str, given: object) -> list[Size]:
    sizes = as_sizes(op, "size", given)
    for size in sizes:
        require(at_most(0, size), f"{op}: got the size {{}}, wanted 0 or more", size)
    return sizes


def full(
    size: Sequence[Size],
    fill_value: Number | Tensor,
    dtype: DType = DType.float32,
    *,
    valid_shape: Sequence[Size] | None = None,
) -> Tensor:
    """A tensor that holds one number everywhere."""
    shape = valid = _shape("full", size)
    if valid_shape is not None:
        given = as_sizes("full", "valid_shape", valid_shape, len(shape))
        valid = [greatest(least(a, b), 0) for a, b in zip(given, shape, strict=True)]
    value = operand_of("full", "fill_value", fill_value)
    if not isinstance(value, Value):
        require_fits("full", value, as_dtype("full", "dtype", dtype))
    elif value.shape:
        raise bad_argument("full", "fill_value", fill_value, "a number; expand_clone repeats a tensor")
    return tensor_of(call("full", [(value, [])], shape, valid, [dtype.value], takes_shape=True))


def _filled(sizes: tuple[Any, ...], value: int, dtype: DType | None) -> Tensor:
    shape = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], list | tuple) else sizes
    return full(shape, value, DType.float32 if dtype is None else dtype)


def zeros(*size: Size | Sequence[Size], dtype: DType | None = None) -> Tensor:
    """Zeros, in float32 unless `dtype` says otherwise."""
    return _filled(size, 0, dtype)


def ones(*size: Size | Sequence[Size], dtype: DType | None = None) -> Tensor:
    """Ones, in float32 unless `dtype` says otherwise."""
    return _filled(size, 1, dtype)


def real_number(size: SymbolicScalar) -> Tensor:
    return full([], size, DType.float64)


def arange(*bounds: Number) -> Tensor:
    """As `range`, in int32, or in float32 if a bound is a float."""
    numbers: list[Any] = [as_number(bound) for bound in bounds]
    if not 1 <= len(numbers) <= 3 or any(number is None for number in numbers):
        raise bad_argument(
            "arange", "bounds", bounds, "an end, or a start, an end and perhaps a step", TypeError
        )
    start, end, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    if isinstance(step, int | float) and step == 0:
        raise bad_argument("arange", "step", step, "a number other than 0")
    if any(isinstance(number, float) for number in numbers):
        dtype, count = DType.float32, greatest(math.ceil((end - start) / step), 0)
    else:
        dtype, count = DType.int32, greatest(-((start - end) // step), 0)
        for extreme in (start, start + (count - 1) * step):
            fits = least(at_most(-(2**31), extreme), at_most(extreme, 2**31 - 1))
            require(fits, "arange: int32 cannot hold {}", extreme)
    operands: list[tuple[Number, list[int]]] = [(start, []), (step, [])]
    return tensor_of(
        call("arange", operands, [count], [count], [dtype.value], takes_shape=True, whole_axes=[0])
    )


def expand_clone(
    input: Tensor, shape: Sequence[Size], *, valid_shape: Sequence[Size] | None = None
) -> Tensor:
    """A copy that repeats the axes of size 1."""
    value, sizes = value_of("expand_clone", "input", input), _shape("expand_clone", shape)
    both, valid, (axes, _) = broadcast("expand_clone", [(value.shape, value.valid), (sizes, sizes)])
    if len(both) > len(sizes) or any(same(a, 1) and not same(b, 1) for a, b in zip(sizes, both, strict=True)):
        raise bad_argument("expand_clone", "shape", shape, f"one that {value.shape} broadcasts to")
    repeated = call("broadcast_to", [(value, axes)], both, valid, takes_shape=True)
    result = tensor_of(call("clone", [(repeated, range(len(both)))], both, valid))
    return result if valid_shape is None else view(result, valid_shape=valid_shape)


def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """The tensors side by side. Along `dim`, only the last may be ragged."""
    values = [value_of("concat", "tensors", tensor) for tensor in tensors]
    if not values or any((len(v.shape), v.dtype) != (len(values[0].shape), values[0].dtype) for v in values):
        raise bad_argument("concat", "tensors", tensors, "at least one, and all of one rank and dtype")
    rank = len(values[0].shape)
    joined = axis_of("concat", "dim", dim, rank)
    for value in values[:-1]:
        require_full("concat", value, [joined])
    shape: list[Size] = []
    valid: list[Size] = []
    for axis in range(rank):
        sizes, parts = [value.shape[axis] for value in values], [value.valid[axis] for value in values]
        agree = functools.partial(
            agreed, message=f"concat: the tensors have sizes {{}} and {{}} on axis {axis}"
        )
        shape.append(sum(sizes) if axis == joined else functools.reduce(agree, sizes))
        valid.append(sum(parts) if axis == joined else functools.reduce(least, parts))
    axes = [WHOLE_AXIS if axis == joined else axis for axis in range(rank)]
    return tensor_of(call("concat", [(v, axes) for v in values], shape, valid, [joined], whole_axes=[joined]))


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Number = 0) -> Tensor:
    """With `value` in what is not valid, and around the last axis, then the one before it, and so on."""
    shape = list(value_of("pad", "input", input).shape)
    one_of("pad", "mode", mode, "constant")
    counts = [counted("pad", "pad", count, 0) for count in pad]
    if len(counts) % 2 or len(counts) > 2 * len(shape):
        raise bad_argument("pad", "pad", pad, f"a pair of counts for each of at most {len(shape)} axes")
    offsets = [0] * len(shape)
    for i, (before, after) in enumerate(zip(counts[::2], counts[1::2], strict=True)):
        offsets[-1 - i] = before
        shape[-1 - i] += before + after
    result = full(shape, value, input.dtype)
    assemble(input, offsets, result)
    return result


def fillpad(input: Tensor, mode: str = "constant", value: Number = 0) -> Tensor:
    """A copy that is valid everywhere, with `value` where `input` is not."""
    return pad(input, [], one_of("fillpad", "mode", mode, "constant"), value)


def _lead(op: str, input: Tensor) -> Tensor:
    """Each element's column less its row."""
    shape = value_of(op, "input", input).shape
    if len(shape) < 2:
        raise bad_argument(op, "input", input, "at least two axes")
    return sub(arange(shape[-1]), unsqueeze(arange(shape[-2]), 1))


def tril(input: Tensor, diagonal: Size = 0) -> Tensor:
    """With zeros above a diagonal, which may be symbolic."""
    return where(le(_lead("tril", input), diagonal), input, False)


def triu(input: Tensor, diagonal: Size = 0) -> Tensor:
    """With zeros below a diagonal, which may be symbolic."""
    return where(ge(_lead("triu", input), diagonal), input, False)


def one_hot(input: Tensor, num_classes: int) -> Tensor:
    """In int64, with a new last axis that holds 1 at each element's position."""
    value = value_of("one_hot", "input", input)
    count = counted("one_hot", "num_classes", instance("one_hot", "num_classes", num_classes, int))
    checked = call("index", [(value, range(len(value.shape)))], value.shape, value.valid, [count, 0])
    return cast(eq(unsqueeze(tensor_of(checked), -1), arange(count)), DType.int64)
