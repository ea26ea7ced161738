"""Reading and writing parts of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import DType
from .._errors import bad_argument, counted
from ._elementwise import require_fits
from ._scalars import (
    Size,
    SymbolicScalar,
    agreed,
    all_same,
    as_size,
    as_sizes,
    at_most,
    equal,
    greatest,
    least,
    less,
    require,
    same,
)
from ._shapes import rearranged, reinterpreted
from ._tensor import Tensor, as_dtype, tensor_of, value_of
from ._trace import Buffer
from ._values import (
    UNIT_AXIS,
    WHOLE_AXIS,
    Number,
    Value,
    Window,
    call,
    element,
    set_valid,
    sources_of,
    standing_in,
    store,
    whole,
)

_REMEDIES = {
    "view": "; give a ragged last tile a valid_shape",
    "slice": "; end a ragged last tile with min",
    "assemble": "; give a ragged last tile a valid_shape",
}


def _part(op: str, shape: list[Size], window: Window, offsets: list[Size], sizes: list[Size]) -> Window:
    """The part of a window that has those offsets and sizes, which must lie inside `shape`."""
    starts, valid = list(window.offsets), []
    for axis, (offset, size, limit) in enumerate(zip(offsets, sizes, shape, strict=True)):
        fits = least(at_most(0, offset), at_most(size, limit - offset))
        message = f"{op}: elements {{}} to {{}} of axis {axis} are out of bounds for its size {{}}"
        last = offset + size - 1
        # Nothing is touched by an empty part, wherever it lies.
        is_safe = greatest(fits, equal(size, 0))
        require(is_safe, message + _REMEDIES.get(op, ""), offset, last, limit, kind=IndexError)
        have = window.valid[axis]
        valid.append(size if same(have, limit) else least(size, greatest(have - offset, 0)))
        if window.axes[axis] != UNIT_AXIS:
            starts[window.axes[axis]] += offset
    return Window(window.buffer, starts, window.axes, valid)


def _require_sizes(op: str, sizes: list[Size]) -> None:
    for axis, size in enumerate(sizes):
        require(at_most(0, size), f"{op}: axis {axis} would have the negative size {{}}", size)


def view(
    input: Tensor,
    shape: Sequence[Size] | None = None,
    offsets: Sequence[Size] | None = None,
    *,
    valid_shape: Sequence[Size] | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """A window on `input`, which shares its memory.

    `valid_shape` is the part that holds data, where a last tile is ragged; only that part must lie inside
    `input`. `dtype` reinterprets the bytes, which changes the size of the last axis.
    """
    value = value_of("view", "input", input)
    rank = len(value.shape)
    if shape is not None or offsets is not None or valid_shape is not None:
        starts = as_sizes("view", "offsets", [0] * rank if offsets is None else offsets, rank)
        rest = [size - start for size, start in zip(value.shape, starts, strict=True)]
        sizes = valid = as_sizes("view", "shape", rest if shape is None else shape, rank)
        _require_sizes("view", sizes)
        if valid_shape is not None:
            given = as_sizes("view", "valid_shape", valid_shape, rank)
            valid = [greatest(least(a, b), 0) for a, b in zip(given, sizes, strict=True)]
        value = Value(sizes, value.dtype, _part("view", value.shape, value.window(), starts, valid))
    return tensor_of(value if dtype is None else reinterpreted(value, as_dtype("view", "dtype", dtype)))


def _per_axis(key: Any, rank: int) -> list[Any]:
    """The key with a slice for each axis that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    given = sum(item is not None and item is not ... for item in items)
    gaps = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if given > rank or len(gaps) > 1:
        raise bad_argument("slice", "key", key, f"at most {rank} indices and one `...`", IndexError)
    return [*items[: gaps[0]], *[slice(None)] * (rank - given), *items[gaps[0] + 1 :]]


def _position(given: object, size: Size) -> Size:
    if isinstance(given, Tensor):
        raise bad_argument("slice", "key", given, "integers; index by a tensor with index_select", TypeError)
    position = as_size("slice", "key", given)
    return position + size if isinstance(position, int) and position < 0 else position


def _bounds(items: list[Any], shape: list[Size]) -> tuple[list[Size], list[Size]]:
    """The offset and the size on each axis."""
    offsets: list[Size] = []
    sizes: list[Size] = []
    for item, size in zip((item for item in items if item is not None), shape, strict=True):
        if isinstance(item, slice):
            offsets.append(0 if item.start is None else _position(item.start, size))
            sizes.append((size if item.stop is None else _position(item.stop, size)) - offsets[-1])
        else:
            offsets.append(_position(item, size))
            sizes.append(1)
    return offsets, sizes


def _kept_axes(items: list[Any]) -> list[int]:
    axes = iter(range(len(items)))
    numbered = [(item, UNIT_AXIS if item is None else next(axes)) for item in items]
    return [axis for item, axis in numbered if item is None or isinstance(item, slice)]


def _require_indices(items: list[Any], offsets: list[Size], limits: list[Size]) -> None:
    for axis, item in enumerate(item for item in items if item is not None):
        if not isinstance(item, slice):
            index, limit = offsets[axis], limits[axis]
            message = f"slice: index {{}} is out of bounds for axis {axis}, which has {{}} valid elements"
            require(least(at_most(0, index), less(index, limit)), message, index, limit, kind=IndexError)


def _without_indexed_axes(part: Window, shape: list[Size], kept: list[int]) -> Value:
    """The indices have been checked, so each of those axes has its one valid element."""
    valid = [size if axis in kept else 1 for axis, size in enumerate(part.valid)]
    return rearranged(
        Value(shape, part.buffer.dtype, Window(part.buffer, part.offsets, part.axes, valid)), kept
    )


def _every_nth(value: Value, axis: int, step: int) -> Value:
    shape, valid = list(value.shape), list(value.valid)
    shape[axis], valid[axis] = ((sizes[axis] + step - 1) // step for sizes in (shape, valid))
    axes = [WHOLE_AXIS if i == axis else i for i in range(len(shape))]
    return call("slice", [(value, axes)], shape, valid, [axis, 0, valid[axis], step], whole_axes=[axis])


def get_item(value: Value, key: Any) -> Tensor | SymbolicScalar:
    items = _per_axis(key, len(value.shape))
    offsets, sizes = _bounds(items, value.shape)
    _require_sizes("slice", sizes)
    window, kept = value.window(), _kept_axes(items)
    _require_indices(items, offsets, window.valid)
    part = _part("slice", value.shape, window, offsets, sizes)
    if not kept and not value.dtype.is_floating_point:
        return element(part, [*offsets, *window.valid])
    result = _without_indexed_axes(part, sizes, kept)
    for axis, item in enumerate(item for item in items if item is None or isinstance(item, slice)):
        if item is not None and item.step is not None and counted("slice", "step", item.step) > 1:
            result = standing_in(_every_nth(result, axis, item.step), result)
    return tensor_of(result)


def _fitted(op: str, shape: list[Size], dtype: DType, value: Value | Number) -> tuple[list[Size], list[int]]:
    """How much of `shape` the value fills, and the axes that its own follow."""
    if not isinstance(value, Value):
        require_fits(op, value, dtype)
        return shape, []
    if value.dtype != dtype:
        raise bad_argument(op, "input", value.dtype, f"{dtype!r}, like its destination; cast it", TypeError)
    extra = len(value.shape) - len(shape)
    if not all(same(size, 1) for size in value.shape[: max(extra, 0)]):
        raise bad_argument(op, "input", value.shape, f"a shape that fits {shape}")
    filled, axes = list(shape), []
    for own, (size, valid) in enumerate(zip(value.shape, value.valid, strict=True)):
        axis = own - extra
        if axis < 0 or (same(size, 1) and not same(shape[axis], 1)):
            axes.append(UNIT_AXIS)
            continue
        message = f"{op}: axis {own} has size {{}}, where its destination has {{}}"
        if isinstance(size, int) and isinstance(shape[axis], int):
            agreed(size, shape[axis], message)
        else:  # The destination may be as long as the tile, or as the part of it that is valid.
            fits = greatest(equal(size, shape[axis]), equal(valid, shape[axis]))
            require(fits, message, size, shape[axis])
        filled[axis] = shape[axis] if same(valid, size) else valid
        axes.append(axis)
    return filled, axes


def move(target: Value, value: Value | Number) -> None:
    filled, axes = _fitted("move", target.shape, target.dtype, value)
    window = target.window()
    is_update = isinstance(value, Value) and window.buffer.memory in sources_of(value)
    if isinstance(target.source, Buffer) and window.buffer.is_temporary and not is_update:
        store(whole(window.buffer, filled), value, axes)
        return set_valid(window.buffer, filled)
    filled = [least(a, b) for a, b in zip(filled, window.valid, strict=True)]
    store(Window(window.buffer, window.offsets, window.axes, filled), value, axes)
    for axis, (size, valid) in enumerate(zip(filled, window.valid, strict=True)):
        if is_update or same(size, valid):
            continue
        offsets, sizes = list(window.offsets), [*filled[:axis], valid - size, *window.valid[axis + 1 :]]
        if window.axes[axis] != UNIT_AXIS:
            offsets[window.axes[axis]] += size
        store(Window(window.buffer, offsets, window.axes, sizes), False, [])


def _destination(op: str, target: Value, offsets: list[Size], sizes: list[Size]) -> Window:
    window = target.window()
    buffer = window.buffer
    if not isinstance(target.source, Buffer):
        return _part(op, target.shape, window, offsets, sizes)
    part = _part(op, target.shape, whole(buffer, buffer.shape), offsets, sizes)
    if buffer.is_ragged and not all_same(window.valid, buffer.shape):
        ends = [least(a + b, limit) for a, b, limit in zip(offsets, sizes, buffer.shape, strict=True)]
        set_valid(buffer, list(map(greatest, window.valid, ends)))
    return part


def set_item(target: Value, key: Any, value: Value | Number) -> None:
    items = _per_axis(key, len(target.shape))
    if any(item is None or (isinstance(item, slice) and item.step not in (None, 1)) for item in items):
        raise bad_argument("assemble", "key", key, "integers and slices without a step")
    if all(isinstance(item, slice) and item.start is None and item.stop is None for item in items):
        return move(target, value)
    offsets, sizes = _bounds(items, target.shape)
    kept = _kept_axes(items)
    for axis, size in zip(kept[::-1], value.shape[::-1] if isinstance(value, Value) else [], strict=False):
        if items[axis].start is not None and items[axis].stop is None:
            sizes[axis] = size
    _require_sizes("slice", sizes)
    filled, axes = _fitted("assemble", [sizes[axis] for axis in kept], target.dtype, value)
    for axis, size in zip(kept, filled, strict=True):
        sizes[axis] = size
    _require_indices(items, offsets, target.shape if isinstance(target.source, Buffer) else target.valid)
    part = _destination("assemble", target, offsets, sizes)
    store(_without_indexed_axes(part, sizes, kept).window(), value, axes)


def assemble(input: Any, offsets: Any, out: Tensor | None = None, parallel: bool = False) -> None:
    """Writes the valid part of `input` into `out` at `offsets`.

    `assemble([(input, offsets), ...], out)` writes several. Writes that overlap keep their order, which is
    also one of the orders that `parallel=True` allows.
    """
    is_list = isinstance(input, list | tuple)
    target = value_of("assemble", "out", offsets if is_list else out)
    rank = len(target.shape)
    for tensor, starts in input if is_list else [(input, offsets)]:
        value = value_of("assemble", "input", tensor)
        if len(value.shape) != rank:
            raise bad_argument("assemble", "input", value.shape, f"{rank} axes, like `out`; reshape it")
        filled, axes = _fitted("assemble", value.shape, target.dtype, value)
        store(
            _destination("assemble", target, as_sizes("assemble", "offsets", starts, rank), filled),
            value,
            axes,
        )
