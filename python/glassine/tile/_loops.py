"""Loops and branches.

A loop's Python body runs once for each way through its branches, and once more to show that it carries
nothing from one pass to the next.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._errors import bad_argument, counted
from ._scalars import Size, SymbolicScalar, as_size, equal, greatest, least, less, require, slots_of
from ._trace import Pass, Statement, current, place, plans, user_frame


class _Index(SymbolicScalar):
    def __init__(self, slot: int, name: str, start: Size, stop: Size, step: Size) -> None:
        super().__init__(((slot, 1),))
        self.name, self.start, self.stop, self.step = name, start, stop, step

    def __repr__(self) -> str:
        return self.name or "?"


def _python_numbers() -> dict[str, object]:
    """The user's variables that hold the same kind of thing in every pass."""
    homes = current().homes
    found: dict[str, object] = {}
    for name, value in user_frame().f_locals.items():
        if isinstance(value, int | float):
            found[name] = repr(value)
        elif isinstance(value, SymbolicScalar):
            is_outer = all(
                slot < len(homes) and getattr(homes[slot], "is_open", 0) for slot, _ in value.terms
            )
            found[name] = (value.terms, value.constant) if is_outer else None
    return found


def _require_same_again(where: str, first: Pass, again: Pass, before: dict[str, object]) -> None:
    changed = [name for name, value in _python_numbers().items() if before.get(name, value) != value]
    if changed or first.places != again.places:
        what = f"the Python variable '{changed[0]}' changes" if changed else "the body does something else"
        raise RuntimeError(
            f"{where}: {what} from one pass to the next, which the kernel's loop cannot follow; compute it "
            "from the index, or test is_loop_begin"
        )


def _passes(
    bounds: list[Size], whole_range: tuple[Size, Size], name: str, idx_name: str, parallel: bool
) -> Iterator[SymbolicScalar]:
    trace = current()
    outer = trace.innermost
    where = place() + f" (loop '{name}')" * bool(name)
    slots = [trace.new_slot(None), *slots_of(bounds)]
    outer.close_block()
    tile_shapes = trace.vec_tile, trace.cube_tile

    def one_pass(planned: list[bool], traced: list[Pass], is_trial: bool) -> Iterator[SymbolicScalar]:
        trace.vec_tile, trace.cube_tile = tile_shapes
        traced.append(trace.begin_pass(planned, is_trial))
        try:
            # A copy, which shows when a later pass uses it.
            yield _Index(trace.read("add", [slots[0], trace.constant(0)]), idx_name, *whole_range, bounds[2])
        except GeneratorExit:
            trace.abandoned_loop = trace.abandoned_loop or where
            raise
        if trace.innermost is not traced[-1]:
            raise RuntimeError(f"{where}: loops must be nested; `zip` cannot run two side by side")
        trace.end_pass()

    paths: list[Pass] = []
    for planned in plans(paths):
        yield from one_pass(planned, paths, False)
        if len(paths) == 1 and not outer.is_trial:
            before = _python_numbers()
            trials: list[Pass] = []
            yield from one_pass(paths[0].decisions, trials, True)
            _require_same_again(where, paths[0], trials[0], before)
    # Passes that replace the same temporary are not independent, whatever was declared.
    shares = any(buffer.home.is_open for path in paths for buffer in path.resized)
    trace.bodies.append(paths)
    action = "parallel_loop" if parallel and not shares else "loop"
    outer.statements.append(Statement(action, slots, len(trace.bodies) - 1, where))


def _bounds_of(op: str, args: tuple[Size, ...], step: Size | None) -> list[Size]:
    if not 1 <= len(args) <= (3 if step is None else 2):
        raise bad_argument(op, "bounds", args, "a stop, or a start, a stop and perhaps a step", TypeError)
    start, stop = (0, args[0]) if len(args) == 1 else args[:2]
    given = {"start": start, "stop": stop, "step": args[2] if len(args) == 3 else 1 if step is None else step}
    bounds = [as_size(op, arg, size) for arg, size in given.items()]
    require(1 - equal(bounds[2], 0), f"{op}: the step is 0")
    return bounds


def loop(
    *bounds: Size,
    step: Size | None = None,
    name: str = "",
    idx_name: str = "",
    submit_before_loop: bool = False,
    parallel: bool = False,
) -> Iterator[SymbolicScalar]:
    """A loop of the kernel, over `stop` or `start, stop[, step]` as for `range`. The bounds may be symbolic.

    Threads share out the passes where those touch different memory, or where `parallel` declares that they
    do. `name` shows in the loop's errors, and `idx_name` when the index is printed. The work before a loop
    has always ended when it starts, which is what `submit_before_loop` asks for.
    """
    start, stop, stride = _bounds_of("loop", bounds, step)
    return _passes([start, stop, stride], (start, stop), name, idx_name, parallel)


def loop_unroll(
    *bounds: Size,
    step: Size | None = None,
    unroll_list: Iterable[int] | None = None,
    name: str = "",
    idx_name: str = "",
    submit_before_loop: bool = False,
    parallel: bool = False,
) -> Iterator[tuple[SymbolicScalar, int]]:
    """As `loop`, but gives `(index, factor)`, for a pass that does `factor` steps.

    Each factor of `unroll_list`, and 1, gets a loop over as much as it can of what the larger ones have left.
    """
    start, stop, stride = _bounds_of("loop_unroll", bounds, step)
    factors = {1, *(counted("loop_unroll", "unroll_list", factor) for factor in unroll_list or ())}
    first, left = start, greatest(-((start - stop) // stride), 0)
    for factor in sorted(factors, reverse=True):
        end = first + left // factor * factor * stride
        for index in _passes([first, end, stride * factor], (start, stop), name, idx_name, parallel):
            yield index, factor
        first, left = end, left % factor


def _index_of(op: str, given: object) -> _Index:
    if not isinstance(given, _Index):
        raise bad_argument(op, "scalar", given, "the index that `loop` gave")
    return given


def is_loop_begin(scalar: SymbolicScalar) -> Any:
    """Whether this is the first pass of the loop with that index."""
    index = _index_of("is_loop_begin", scalar)
    return equal(index, index.start)


def is_loop_end(scalar: SymbolicScalar) -> Any:
    """Whether this is the last pass of the loop with that index."""
    index = _index_of("is_loop_end", scalar)
    return 1 - less(0, (index.stop - index - index.step) * (2 * less(0, index.step) - 1))


def cond(scalar: Size) -> Size:
    """Its argument: a plain `if` on a symbolic integer is a branch of the kernel in any function."""
    return as_size("cond", "scalar", scalar)


def symbolic_scalar(value: Size) -> SymbolicScalar:
    """An integer with the methods of a symbolic one."""
    size = as_size("symbolic_scalar", "value", value)
    return SymbolicScalar((), size) if isinstance(size, int) else size


def min(a: Size, b: Size) -> Any:
    """The smaller of two integers, without the branch that Python's own would make."""
    return least(as_size("min", "a", a), as_size("min", "b", b))


def max(a: Size, b: Size) -> Any:
    """The larger of two integers."""
    return greatest(as_size("max", "a", a), as_size("max", "b", b))


def ceildiv(a: Size, b: Size) -> Any:
    """The quotient of two integers, rounded up: the number of tiles of size `b` that cover `a`."""
    return -(-as_size("ceildiv", "a", a) // as_size("ceildiv", "b", b))
