"""The program that a kernel's Python leaves behind, in the terms of src/runtime/tile/program.h."""

from __future__ import annotations

import contextvars
import os
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from .. import _core
from .._core import DType

if TYPE_CHECKING:
    from ._scalars import Size

MOST_BRANCHES = 32  # On one way through a loop's body.
MOST_PATHS = 256

_PACKAGE = os.path.dirname(__file__) + os.sep
active_trace: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("tile trace", default=None)


def current() -> Trace:
    trace = active_trace.get()
    if trace is None:
        raise RuntimeError(
            "this is only for use inside a kernel; decorate the function with tile.frontend.jit"
        )
    return trace


def user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def place() -> str:
    frame = user_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace").decode()


class Statement(NamedTuple):
    action: str
    slots: list[int]
    subject: int = 0
    place: str = ""
    message: str = ""


@dataclass(eq=False)
class Buffer:
    number: int
    dtype: DType
    shape: list[Size]
    memory: int  # The number of the buffer that owns its elements.
    home: Pass
    is_temporary: bool  # Only then can a part of it be invalid.
    is_ragged: bool = False  # So far.
    is_stand_in: bool = False  # For a view that strides cannot express, so a write to it would be lost.
    sources: frozenset[int] = frozenset()  # Of a value that was put here to outlast its block.


@dataclass(eq=False)
class Node:
    kind: str
    block: Block
    dtype: DType
    shape: list[int]
    slots: list[int]
    buffer: int = -1
    axes: Sequence[int] = ()
    op: str = ""
    operands: Sequence[Node] = ()
    operand_axes: Sequence[Sequence[int]] = ()
    tile: Sequence[int] = ()
    is_product: bool = False
    place: str = ""
    sources: frozenset[int] = frozenset()  # The memories that it is computed from.


@dataclass(eq=False)
class Block:
    """Tensor work that nothing orders but its data. Later blocks add stores for the values that they use."""

    home: Pass
    nodes: list[Node] = field(default_factory=list)
    windows: dict[Hashable, Node] = field(default_factory=dict)
    written: set[int] = field(default_factory=set)
    allocations: list[Statement] = field(default_factory=list)

    def live_nodes(self) -> list[tuple[Node | int, ...]]:
        """Those that lead to a store, each with the places of its operands."""
        live = {node for node in self.nodes if node.kind == "store"}
        for node in reversed(self.nodes):
            if node in live:
                live.update(node.operands)
        places = {node: i for i, node in enumerate(filter(live.__contains__, self.nodes))}
        return [(node, *(places[operand] for operand in node.operands)) for node in places]


class Pass:
    """One run of the Python of a loop's body, or of the kernel's, along one way through its branches."""

    def __init__(self, planned: Sequence[bool], is_trial: bool) -> None:
        self.planned = planned
        self.is_trial = is_trial  # It only shows whether the body does the same again.
        self.is_open = True
        self.decisions: list[bool] = []
        self.prelude: list[Statement] = []
        self.statements: list[Statement | Block] = []
        self.block = Block(self)
        self.slots: dict[Hashable, int] = {}  # By what was computed.
        self.conditions: dict[int, bool] = {}
        self.late_slots: set[int] = set()  # Not known before this pass has changed a tensor.
        self.changed: set[int] = set()  # Memories.
        self.resized: set[Buffer] = set()
        self.valid: dict[Buffer, list[Size]] = {}
        self.places: set[str] = set()  # Of its tensor ops.

    def close_block(self) -> None:
        if self.block.nodes:
            self.statements.append(self.block)
            self.block = Block(self)

    def require_open(self, what: str) -> None:
        if not self.is_open:
            raise RuntimeError(
                f"{what} belongs to a pass of a loop, or to a branch, that has ended. To carry a value on, "
                "make a tensor before the loop and write into it, as in `total[:] = total + part`"
            )


def plans(finished: list[Pass]) -> Iterator[list[bool]]:
    """The first decisions of each way through a body. The caller adds each pass that it has traced."""
    planned: list[bool] = []
    while True:
        yield planned
        planned = list(finished[-1].decisions)
        while planned and not planned[-1]:
            planned.pop()
        if not planned:
            return
        if len(finished) == MOST_PATHS:
            raise RuntimeError(
                f"the conditions of one body have more than {MOST_PATHS} outcomes; put some of them inside "
                "`for _ in loop(1):`, or use min and max of glassine.tile"
            )
        planned[-1] = False


class Trace:
    def __init__(self) -> None:
        self.values: list[int] = []  # Of the slots, at the start.
        self.homes: list[Pass | None] = []  # Of the slots; a constant has none.
        self.constants: dict[int, int] = {}
        self.comparisons: set[int] = set()  # Slots that hold 0 or 1.
        self.buffers: list[Buffer] = []
        self.bodies: list[list[Pass]] = []
        self.passes: list[Pass] = []  # The open ones.
        self.vec_tile: list[int] = []
        self.cube_tile: tuple[list[int], list[int], list[int], bool] | None = None
        self.abandoned_loop = ""  # Its place.

    @property
    def innermost(self) -> Pass:
        self.require_whole_loops()
        return self.passes[-1]

    def require_whole_loops(self) -> None:
        if self.abandoned_loop:
            raise RuntimeError(
                f"{self.abandoned_loop}: a loop was left by `break`, `return` or an exception, which a "
                "kernel cannot do; put the rest of its body under an `if`"
            )

    def begin_pass(self, planned: Sequence[bool], is_trial: bool = False) -> Pass:
        self.passes.append(Pass(planned, is_trial or any(outer.is_trial for outer in self.passes)))
        return self.passes[-1]

    def end_pass(self) -> None:
        self.innermost.close_block()
        self.passes.pop().is_open = False

    def new_slot(self, home: Pass | None, value: int = 0) -> int:
        self.values.append(value)
        self.homes.append(home)
        return len(self.values) - 1

    def constant(self, value: int) -> int:
        if value not in self.constants:
            if not -(2**63) <= value < 2**63:
                raise ValueError(f"{value} does not fit the 64 bits of a kernel's integers")
            self.constants[value] = self.new_slot(None, value)
        return self.constants[value]

    def require_alive(self, slots: Sequence[int]) -> None:
        for slot in slots:
            if home := self.homes[slot]:
                home.require_open("a symbolic integer")

    def emit(self, statement: Statement, is_late: bool = False) -> bool:
        """Adds a statement that changes no tensor, as early as it can run. Says whether that is late."""
        own = self.innermost
        is_late = is_late or not own.late_slots.isdisjoint(statement.slots)
        (own.statements if is_late else own.prelude).append(statement)
        return is_late

    def read(self, action: str, operands: list[int], subject: int = 0, is_late: bool = False) -> int:
        """The slot of a new statement's result."""
        slot = self.new_slot(self.innermost)
        if self.emit(Statement(action, [slot, *operands], subject, place()), is_late):
            self.innermost.late_slots.add(slot)
        return slot

    def compute(self, action: str, a: int, b: int) -> int:
        for outer in self.passes:
            if (action, a, b) in outer.slots:
                return outer.slots[action, a, b]
        slot = self.innermost.slots[action, a, b] = self.read(action, [a, b])
        if action in ("less", "equal"):
            self.comparisons.add(slot)
        return slot

    def decide(self, condition: int) -> bool:
        """What a condition is on the way that this pass takes."""
        for outer in self.passes:
            if condition in outer.conditions:
                return outer.conditions[condition]
        own = self.innermost
        if condition in own.late_slots:
            raise RuntimeError(
                "this condition reads a tensor that the same pass has made or written; put the `if` inside "
                "`for _ in loop(1):`"
            )
        if len(own.decisions) == MOST_BRANCHES:
            raise RuntimeError(
                f"one body tests more than {MOST_BRANCHES} symbolic conditions in a row; a `while` on a "
                "symbolic integer must become a `for` over `loop`"
            )
        outcome = own.planned[len(own.decisions)] if len(own.decisions) < len(own.planned) else True
        own.decisions.append(outcome)
        own.conditions[condition] = outcome
        own.prelude.append(Statement("guard", [condition], int(outcome)))
        return outcome

    def new_buffer(self, dtype: DType, shape: list[Size], home: Pass, is_temporary: bool) -> Buffer:
        self.buffers.append(Buffer(len(self.buffers), dtype, shape, len(self.buffers), home, is_temporary))
        return self.buffers[-1]

    def parameter(self, number: int, dtype: DType, shape: list[Size]) -> Buffer:
        """Each way through the kernel has its own slots for the dynamic sizes."""
        self.buffers[number : number + 1] = [Buffer(number, dtype, shape, number, self.innermost, False)]
        return self.buffers[number]

    def note_change(self, memory: int) -> None:
        for outer in self.passes:
            outer.changed.add(memory)

    def build(self, name: str, parameters: list[str], passes: list[Pass]) -> _core.TileKernel:
        bodies: list[list[tuple[list[Statement], list[Statement]]]] = []
        blocks: list[list[tuple[Node | int, ...]]] = []

        def finished(item: Statement | Block) -> list[Statement]:
            if isinstance(item, Block):
                blocks.append(item.live_nodes())
                return [*item.allocations, Statement("block", [], len(blocks) - 1)]
            if item.action.endswith("loop"):
                add_body(self.bodies[item.subject])
                return [item._replace(subject=len(bodies) - 1)]
            return [item]

        def add_body(paths: list[Pass]) -> None:
            bodies.append([(p.prelude, [s for item in p.statements for s in finished(item)]) for p in paths])

        add_body(passes)
        return _core.TileKernel.make(name, parameters, self.values, self.buffers, bodies, blocks)
