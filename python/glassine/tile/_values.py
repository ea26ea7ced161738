"""What stands behind a kernel's tensor: a node of a block, a whole buffer, or a window on one."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import _core
from .._core import DType
from ._scalars import Size, SymbolicScalar, all_same, in_slot, same, slot_of, slots_of
from ._trace import Block, Buffer, Node, Statement, current, place

# As kUnitAxis, kWholeAxis, kAnyTile and kNoTile in program.h.
UNIT_AXIS, WHOLE_AXIS = -1, -2
ANY_TILE, NO_TILE = 0, -1

Number: TypeAlias = bool | int | float | SymbolicScalar


@dataclass(eq=False)
class Window:
    buffer: Buffer
    offsets: list[Size]  # One per axis of the buffer.
    axes: list[int]  # Of the buffer, or UNIT_AXIS.
    valid: list[Size]


@dataclass(eq=False)
class Computed:
    node: Node
    valid: list[Size]
    shape_slots: list[int]
    vec_tile: list[int]
    is_stand_in: bool = False  # As for a buffer.


class Value:
    def __init__(self, shape: list[Size], dtype: DType, source: Computed | Buffer | Window) -> None:
        self.shape = shape
        self.dtype = dtype
        self._source = source
        self._home = current().innermost

    @property
    def source(self) -> Computed | Buffer | Window:
        self._home.require_open("a tensor")
        if self._home not in current().passes:
            raise RuntimeError("a tensor belongs to another kernel; pass it as an argument")
        return self._source

    @property
    def valid(self) -> list[Size]:
        source = self.source
        if isinstance(source, Computed) and self._home is current().innermost:
            return source.valid
        return self.window().valid

    def window(self) -> Window:
        """Its elements in memory, where they are put if they are not yet."""
        if isinstance(self.source, Computed):
            self._source = _kept(self.source, self.shape)
        if isinstance(self._source, Window):
            return self._source
        assert isinstance(self._source, Buffer)
        return whole(self._source, _valid_of(self._source))

    def node(self) -> Node:
        block = current().innermost.block
        if isinstance(self.source, Computed) and self.source.node.block is block:
            return self.source.node
        window = self.window()
        return _window_node(block, window, slots_of(window.offsets), slots_of(window.valid))


def whole(buffer: Buffer, valid: list[Size]) -> Window:
    return Window(buffer, [0] * len(valid), list(range(len(valid))), valid)


def _valid_of(buffer: Buffer) -> list[Size]:
    if not buffer.is_temporary:
        return buffer.shape
    trace = current()
    own = trace.innermost
    # What an outer pass knows may not hold once the loop has come round.
    if buffer not in own.valid:
        is_late = buffer.home is own or buffer in own.resized
        own.valid[buffer] = [
            1 if same(size, 1) else in_slot(trace.read("valid_size", [slot_of(axis)], buffer.number, is_late))
            for axis, size in enumerate(buffer.shape)
        ]
    return own.valid[buffer]


def set_valid(buffer: Buffer, valid: list[Size]) -> None:
    trace = current()
    trace.emit(Statement("set_valid", slots_of(valid), buffer.number), is_late=True)
    for outer in trace.passes:
        outer.valid.pop(buffer, None)
        outer.resized.add(buffer)
    trace.innermost.valid[buffer] = valid
    buffer.is_ragged |= not all_same(valid, buffer.shape)


def temporary(shape: list[Size], dtype: DType, owner: Buffer | None = None) -> Value:
    """A new buffer, with memory of its own or on that of `owner`."""
    trace = current()
    own = trace.innermost
    buffer = trace.new_buffer(dtype, shape, own, is_temporary=owner is None)
    if owner:
        buffer.memory = owner.memory
    own.valid[buffer] = shape
    own.changed.add(buffer.number)
    action = "alias" if owner else "allocate"
    trace.emit(Statement(action, slots_of(shape), buffer.number, place()), is_late=True)
    return Value(shape, dtype, buffer)


def _kept(computed: Computed, shape: list[Size]) -> Buffer:
    """Has the block of a value write it to a buffer."""
    trace = current()
    node, block = computed.node, computed.node.block
    buffer = trace.new_buffer(node.dtype, shape, block.home, is_temporary=True)
    buffer.sources, buffer.is_ragged = node.sources, not all_same(computed.valid, shape)
    buffer.is_stand_in = computed.is_stand_in
    block.allocations += [
        Statement("allocate", computed.shape_slots, buffer.number, node.place),
        Statement("set_valid", node.shape, buffer.number),
    ]
    block.home.valid[buffer] = computed.valid
    block.home.changed.add(buffer.number)
    target = _window_node(block, whole(buffer, shape), [trace.constant(0)] * len(shape), node.shape)
    _add_store(target, node, range(len(shape)), _vector_tile(shape, computed.vec_tile), node.place)
    if block is block.home.block:
        block.home.close_block()
    return buffer


def _window_node(block: Block, window: Window, offsets: list[int], sizes: list[int]) -> Node:
    buffer = window.buffer
    key = (buffer.number, *offsets, *window.axes, *sizes)
    if key not in block.windows:
        node = Node("window", block, buffer.dtype, sizes, offsets, buffer.number, window.axes)
        node.sources = buffer.sources | {buffer.memory}
        block.windows[key] = node
        block.nodes.append(node)
    return block.windows[key]


def _number_node(block: Block, number: Number) -> Node:
    if isinstance(number, float):
        dtype, slot = DType.float64, slot_of(struct.unpack("q", struct.pack("d", number))[0])
    else:
        dtype, slot = DType.bool_ if isinstance(number, bool) else DType.int64, slot_of(number + 0)
    block.nodes.append(Node("number", block, dtype, [], [slot]))
    return block.nodes[-1]


def as_number(given: object) -> Number | None:
    if isinstance(given, SymbolicScalar):
        return given
    if isinstance(given, bool | np.bool_):
        return bool(given)
    if isinstance(given, numbers.Integral):
        return int(given)
    return float(given) if isinstance(given, numbers.Real) else None


def _nodes_of(operands: Sequence[Value | Number], written: int = -1) -> list[Node]:
    """In the open block, which is a new one if the last has written their memory, or `written`."""
    own = current().innermost
    own.places.add(place())
    memories = {written}
    for source in (operand.source for operand in operands if isinstance(operand, Value)):
        if not isinstance(source, Computed):
            memories.add((source.buffer if isinstance(source, Window) else source).memory)
    if not own.block.written.isdisjoint(memories):
        own.close_block()
    return [item.node() if isinstance(item, Value) else _number_node(own.block, item) for item in operands]


def _vector_tile(shape: list[Size], sizes: list[int]) -> list[int]:
    aligned = ([ANY_TILE] * len(shape) + sizes)[len(sizes) :]
    return [ANY_TILE if same(size, 1) else tile for size, tile in zip(shape, aligned, strict=True)]


def call(
    op: str,
    operands: Sequence[tuple[Value | Number, Sequence[int]]],
    shape: list[Size],
    valid: list[Size],
    attributes: Sequence[Size] = (),
    *,
    takes_shape: bool = False,
    tile: list[int] | None = None,
    whole_axes: Sequence[int] = (),
) -> Value:
    """Calls an op record.

    Each operand comes with the axis of the result that each of its axes follows. With `takes_shape`, the
    result's shape ends the attributes. `whole_axes` of the result cannot be computed in parts.
    """
    trace = current()
    nodes = _nodes_of([operand for operand, _ in operands])
    stand_ins = [size if isinstance(size, int) else 1 for size in attributes] + [1] * len(shape) * takes_shape
    ranks = [-1 if node.kind == "number" else len(node.shape) for node in nodes]
    dtype = _core.TileKernel.result_dtype(op, [node.dtype for node in nodes], ranks, stand_ins)
    slots = slots_of(attributes) + [~axis for axis in range(len(shape))] * takes_shape
    sizes = _vector_tile(shape, trace.vec_tile) if tile is None else tile
    node = Node("call", trace.innermost.block, dtype, slots_of(valid), slots, op=op, operands=nodes)
    node.operand_axes = [list(axes) for _, axes in operands]
    node.tile = [NO_TILE if axis in whole_axes else size for axis, size in enumerate(sizes)]
    node.is_product = op in ("matmul", "tiled_product")
    node.place = place()
    node.sources = frozenset().union(*(operand.sources for operand in nodes))
    node.block.nodes.append(node)
    return Value(shape, dtype, Computed(node, valid, slots_of(shape), trace.vec_tile))


def _add_store(target: Node, node: Node, axes: Sequence[int], tile: list[int], where: str) -> None:
    block = target.block
    store = Node("store", block, target.dtype, target.shape, [], op="assign", operands=[target, node])
    store.operand_axes = [list(range(len(target.shape))), list(axes)]
    store.tile, store.place = tile, where
    block.nodes.append(store)


def store(window: Window, value: Value | Number, axes: Sequence[int]) -> None:
    """Writes the valid part of a window, which must lie inside its buffer. `axes` are as for `call`."""
    trace = current()
    if trace.buffers[window.buffer.memory].is_stand_in:
        raise RuntimeError(
            "this tensor is a reshaped, strided or reinterpreted copy of a part of another, which a write "
            "would not reach; write to that other, reshape it whole, or clone this one"
        )
    (node,) = _nodes_of([value], window.buffer.memory)
    target = _window_node(node.block, window, slots_of(window.offsets), slots_of(window.valid))
    _add_store(target, node, axes, _vector_tile(window.valid, trace.vec_tile), place())
    node.block.written.add(window.buffer.memory)
    trace.note_change(window.buffer.memory)


def standing_in(copy: Value, original: Value) -> Value:
    """Marks a computed value that looks like a view of `original`."""
    assert isinstance(copy.source, Computed)
    copy.source.is_stand_in = not isinstance(original.source, Computed) or original.source.is_stand_in
    return copy


def sources_of(value: Value) -> frozenset[int]:
    """The memories that it is computed from."""
    if isinstance(value.source, Computed):
        return value.source.node.sources
    buffer = value.window().buffer
    return buffer.sources | {buffer.memory}


def element(window: Window, limits: list[Size]) -> SymbolicScalar:
    """The integer at the start of a window, which has been checked against `limits`."""
    trace = current()
    own, buffer = trace.innermost, window.buffer
    if buffer.memory in own.block.written:
        own.close_block()
    is_late = not own.changed.isdisjoint((buffer.memory, buffer.number))
    is_late |= not own.late_slots.isdisjoint(slots_of(limits))
    return in_slot(trace.read("element", slots_of(window.offsets), buffer.number, is_late))
