"""Reading and writing by tensors of indices. A negative one counts from the end."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import bad_argument, one_of
from ._creation import expand_clone, full
from ._elementwise import mul
from ._scalars import agreed, at_most, least, require
from ._shapes import rearranged
from ._tensor import Operand, Tensor, axis_of, tensor_of, value_of
from ._values import UNIT_AXIS, WHOLE_AXIS, Value, call


def _require_within(op: str, value: Value, index: Value, indexed: int) -> None:
    if len(index.shape) != len(value.shape):
        raise bad_argument(op, "index", index.shape, f"{len(value.shape)} axes, like the input")
    for axis, (size, limit) in enumerate(zip(index.shape, value.shape, strict=True)):
        if axis != indexed:
            message = f"{op}: the index has size {{}} on axis {axis}, and the input only {{}}"
            require(at_most(size, limit), message, size, limit)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For each element of `index`, the one of `input` at that position along `dim`."""
    value, positions = value_of("gather", "input", input), value_of("gather", "index", index)
    rank = len(value.shape)
    indexed = axis_of("gather", "dim", dim, rank)
    _require_within("gather", value, positions, indexed)
    valid = [
        a if i == indexed else least(a, b)
        for i, (a, b) in enumerate(zip(positions.valid, value.valid, strict=True))
    ]
    operands = [
        (value, [WHOLE_AXIS if i == indexed else i for i in range(rank)]),
        (positions, list(range(rank))),
    ]
    return tensor_of(call("gather_elements", operands, positions.shape, valid, [indexed]))


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices of `input` along `dim` that `index` lists; its axes take the place of that one."""
    value, positions = value_of("index_select", "input", input), value_of("index_select", "index", index)
    axis = axis_of("index_select", "dim", dim, len(value.shape))
    shape = [*value.shape[:axis], *positions.shape, *value.shape[axis + 1 :]]
    valid = [*value.valid[:axis], *positions.valid, *value.valid[axis + 1 :]]
    end = axis + len(positions.shape)
    operands = [
        (value, [*range(axis), WHOLE_AXIS, *range(end, len(shape))]),
        (positions, [*range(axis, end)]),
    ]
    return tensor_of(call("gather", operands, shape, valid, [axis]))


def _scattered(op: str, value: Value, axis: int, index: Value, source: Value, adds: bool) -> Tensor:
    if source.dtype != value.dtype:
        raise bad_argument(op, "src", source.dtype, f"{value.dtype!r}, like the input; cast it", TypeError)
    for own, (size, limit) in enumerate(zip(source.valid, value.valid, strict=True)):
        if own != axis:
            message = f"{op}: the source has {{}} valid elements on axis {own}, and the input only {{}}"
            require(at_most(size, limit), message, size, limit)
    every = range(len(value.shape))
    operands = [(operand, [WHOLE_AXIS] * len(every)) for operand in (value, index, source)]
    return tensor_of(call("scatter", operands, value.shape, value.valid, [axis, int(adds)], whole_axes=every))


def scatter(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    """`input` with `src` written where `gather` would read, or added with `reduce="add"`."""
    value, positions = value_of("scatter", "input", input), value_of("scatter", "index", index)
    axis = axis_of("scatter", "dim", dim, len(value.shape))
    _require_within("scatter", value, positions, axis)
    if not isinstance(src, Tensor):
        src = full(positions.shape, src, value.dtype)
    source = src.view(positions.shape, valid_shape=positions.valid)._value
    positions = index.view(valid_shape=source.valid)._value
    return _scattered(
        "scatter", value, axis, positions, source, one_of("scatter", "reduce", reduce, None, "add") == "add"
    )


def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    """As `scatter`, in place."""
    input.move(scatter(input, dim, index, src, reduce=reduce))
    return input


def _by_slices(op: str, input: Tensor, dim: int, index: Tensor, src: Tensor, adds: bool) -> Tensor:
    value, positions = value_of(op, "input", input), value_of(op, "index", index)
    source, rank = value_of(op, "source", src), len(value.shape)
    axis = axis_of(op, "dim", dim, rank)
    if len(positions.shape) != 1 or len(source.shape) != rank:
        raise bad_argument(op, "index", positions.shape, f"one axis, for a source with the input's {rank}")
    for own in range(rank):
        size = positions.shape[0] if own == axis else value.shape[own]
        agreed(source.shape[own], size, f"{op}: the source has size {{}} on axis {own}, and needs {{}}")
    agreed(positions.valid[0], source.valid[axis], op + ": {} indices are valid, and {} slices of the source")
    line = rearranged(positions, [0 if own == axis else UNIT_AXIS for own in range(rank)])
    return _scattered(op, value, axis, line, source, adds)


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """`input` with `alpha` times each slice of `source` added at the position that `index` gives it."""
    return _by_slices("index_add", input, dim, index, source if alpha == 1 else mul(source, alpha), True)


def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Writes each slice of `src` into `input`, in place, at the position that `index` gives it."""
    input.move(_by_slices("scatter_update", input, dim, index.reshape([-1]), src, False))
    return input


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> None:
    """`input[indices[0]] = values` in place, or `+=` with `accumulate`."""
    if not isinstance(indices, list | tuple) or len(indices) != 1:
        raise bad_argument(
            "index_put_", "indices", indices, "one tensor in a tuple; reshape the input for more"
        )
    rows = expand_clone(values, [*indices[0].shape, *input.shape[1:]])
    input.move(_by_slices("index_put_", input, 0, indices[0], rows, accumulate))
