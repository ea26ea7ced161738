"""The same elements in another arrangement."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._core import DType
from .._errors import bad_argument
from ._elementwise import clone
from ._scalars import Size, agreed, all_same, as_sizes, at_most, equal, greatest, require, same
from ._tensor import Tensor, axis_of, tensor_of, value_of
from ._trace import Buffer
from ._values import ANY_TILE, UNIT_AXIS, WHOLE_AXIS, Computed, Value, Window, call, standing_in, temporary


def product(sizes: Sequence[Size]) -> Size:
    return math.prod(sizes)


def require_full(op: str, value: Value, axes: Sequence[int]) -> None:
    for axis in axes:
        message = f"{op}: axis {axis} has {{}} valid elements of {{}}, and needs all; fillpad fills the rest"
        agreed(value.valid[axis], value.shape[axis], message)


def rearranged(value: Value, axes: Sequence[int]) -> Value:
    """With those of its axes, or UNIT_AXIS for a new one. Any that is left out has size 1."""
    axes, rank = list(axes), len(value.shape)
    if axes == list(range(rank)):
        return value
    require_full("reshape", value, [axis for axis in range(rank) if axis not in axes])
    shape, valid = ([1 if axis < 0 else sizes[axis] for axis in axes] for sizes in (value.shape, value.valid))
    if not isinstance(value.source, Computed):
        window = value.window()
        of_buffer = [UNIT_AXIS if axis < 0 else window.axes[axis] for axis in axes]
        return Value(shape, value.dtype, Window(window.buffer, window.offsets, of_buffer, valid))
    operand = (value, [axes.index(axis) if axis in axes else UNIT_AXIS for axis in range(rank)])
    tile = [ANY_TILE] * len(axes)
    if sorted(axes) == list(range(rank)):
        return call("permute", [operand], shape, valid, axes, tile=tile)
    return call("reshape", [operand], shape, valid, takes_shape=True, tile=tile)


def narrowed(value: Value, axis: int, size: Size) -> Value:
    """With no more than `size` valid elements on that axis."""
    valid = list(value.valid)
    if same(valid[axis], size):
        return value
    valid[axis] = size
    operand = (value, range(len(valid)))
    return call("reshape", [operand], value.shape, valid, takes_shape=True, tile=[ANY_TILE] * len(valid))


def _whole_buffer(value: Value) -> Buffer | None:
    """The buffer that it is all of, in order."""
    if isinstance(value.source, Computed):
        return None
    window = value.window()
    buffer = window.buffer
    is_whole = window.axes == list(range(len(buffer.shape))) and all_same(value.shape, buffer.shape)
    return buffer if is_whole and all(same(offset, 0) for offset in window.offsets) else None


def _is_full(value: Value, buffer: Buffer) -> bool:
    return (value.source is buffer and not buffer.is_ragged) or all_same(value.valid, buffer.shape)


def _alias(op: str, value: Value, shape: list[Size], dtype: DType) -> Value:
    require_full(op, value, range(len(value.shape)))
    return temporary(shape, dtype, value.window().buffer)


def reinterpreted(value: Value, dtype: DType) -> Value:
    if dtype == value.dtype:
        return value
    if not value.shape or dtype == DType.bool_:
        raise bad_argument("view", "dtype", dtype, "a dtype of numbers, for a tensor with axes")
    row = value.shape[-1] * value.dtype.itemsize
    message = f"view: a row of {{}} bytes holds no whole number of {dtype.name}"
    require(equal(row % dtype.itemsize, 0), message, row)
    if _whole_buffer(value) is None:
        value = standing_in(clone(tensor_of(value))._value, value)
    return _alias("view", value, [*value.shape[:-1], row // dtype.itemsize], dtype)


def _completed(given: Sequence[Size], old: list[Size]) -> list[Size]:
    """The new shape, with the size that -1 stands for."""
    shape = as_sizes("reshape", "shape", given)
    unknown = [axis for axis, size in enumerate(shape) if same(size, -1)]
    if unknown:
        rest = product([*shape[: unknown[0]], *shape[unknown[0] + 1 :]])
        shape[unknown[0]] = product(old) // greatest(rest, 1)
    for size in shape:
        require(at_most(0, size), "reshape: got the size {}, wanted 0 or more, or one -1", size)
    agreed(product(shape), product(old), "reshape: the shape has {} elements, and the tensor {}")
    return shape


def _regrouped(value: Value, shape: list[Size]) -> Value:
    """Axes that stay as they are, at either end, can still be cut into tiles."""
    old, old_valid = value.shape, value.valid
    most = min(len(old), len(shape)) - 1
    lead = next((i for i in range(most) if not same(old[i], shape[i])), most)
    trail = next((i for i in range(most - lead) if not same(old[-1 - i], shape[-1 - i])), most - lead)
    old_end, end = len(old) - trail, len(shape) - trail
    # Of those that change, the outermost may be ragged.
    require_full("reshape", value, range(lead + 1, old_end))
    valid = [*old_valid[:lead], *shape[lead:end], *old_valid[old_end:]]
    if not same(old_valid[lead], old[lead]):
        count, inner = product(old_valid[lead:old_end]), product(shape[lead + 1 : end])
        valid[lead] = count // greatest(inner, 1)
        agreed(count, valid[lead] * inner, "reshape: the {} valid elements fill only {} of the new rows")
    axes = [*range(lead), *[WHOLE_AXIS] * (old_end - lead), *range(end, len(shape))]
    tile = [ANY_TILE] * len(shape)
    return call(
        "reshape", [(value, axes)], shape, valid, takes_shape=True, tile=tile, whole_axes=range(lead, end)
    )


def reshape(
    input: Tensor, shape: Sequence[Size], *, valid_shape: Sequence[Size] | None = None, inplace: bool = False
) -> Tensor:
    """The elements in another shape, of which one size may be -1.

    It shares the memory of a whole parameter or temporary. `inplace` makes it an error where it cannot.
    """
    value = value_of("reshape", "input", input)
    if inplace:
        value.window()
    sizes = _completed(shape, value.shape)
    kept = [axis for axis, size in enumerate(value.shape) if not same(size, 1)]
    if all_same([value.shape[axis] for axis in kept], [size for size in sizes if not same(size, 1)]):
        result = rearranged(value, [UNIT_AXIS if same(size, 1) else kept.pop(0) for size in sizes])
    elif (buffer := _whole_buffer(value)) and (inplace or _is_full(value, buffer)):
        result = _alias("reshape", value, sizes, value.dtype)
    elif inplace:
        raise bad_argument(
            "reshape", "inplace", True, "False for a part of a tensor; reshape the whole first"
        )
    elif not sizes or not value.shape:
        require_full("reshape", value, range(len(value.shape)))
        operand = (value, [WHOLE_AXIS] * len(value.shape))
        result = call("reshape", [operand], sizes, sizes, takes_shape=True, whole_axes=range(len(sizes)))
    else:
        result = standing_in(_regrouped(value, sizes), value)
    if valid_shape is None:
        return tensor_of(result)
    from ._windows import view

    return view(tensor_of(result), valid_shape=valid_shape)


def permute(input: Tensor, perm: Sequence[int]) -> Tensor:
    """With its axes in that order."""
    value = value_of("permute", "input", input)
    axes = [axis_of("permute", "perm", axis, len(value.shape)) for axis in perm]
    if sorted(axes) != list(range(len(value.shape))):
        raise bad_argument("permute", "perm", perm, f"each of the {len(value.shape)} axes once")
    return tensor_of(rearranged(value, axes))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """With two axes swapped."""
    axes = list(range(len(value_of("transpose", "input", input).shape)))
    a, b = axis_of("transpose", "dim0", dim0, len(axes)), axis_of("transpose", "dim1", dim1, len(axes))
    axes[a], axes[b] = b, a
    return permute(input, axes)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """With a new axis of size 1."""
    value = value_of("unsqueeze", "input", input)
    axes = list(range(len(value.shape)))
    axes.insert(axis_of("unsqueeze", "dim", dim, len(axes) + 1), UNIT_AXIS)
    return tensor_of(rearranged(value, axes))
