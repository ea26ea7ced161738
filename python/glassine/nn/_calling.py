"""The call of a cell that has more to it than `construct`: hooks, `bprop`, a precision, recomputation."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from .. import _core, _scopes
from .._autograd import no_grad
from .._core import DType, Tensor

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ._cell import Cell

_Grads = tuple[Any, ...]


def call(cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for hook, with_kwargs in _hooks(cell, "forward_pre"):
        result = hook(cell, args, kwargs) if with_kwargs else hook(cell, args)
        if result is not None and not with_kwargs:
            args = result if isinstance(result, tuple) else (result,)
        elif result is not None:
            if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
                raise RuntimeError(
                    f"a forward pre hook with_kwargs must return None or (args, kwargs), not {result!r}"
                )
            args, kwargs = result
    is_watched = _core.is_grad_enabled() and (_hooks(cell, "backward") or _hooks(cell, "backward_pre"))
    backward = _BackwardHooks(cell) if is_watched else None
    if backward:
        args = backward.watch_inputs(args)
    output = (
        _core.recompute(lambda: _construct(cell, args, kwargs), (args, kwargs))
        if cell._is_recomputed
        else _construct(cell, args, kwargs)
    )
    for hook, with_kwargs in _hooks(cell, "forward"):
        result = hook(cell, args, kwargs, output) if with_kwargs else hook(cell, args, output)
        output = output if result is None else result
    return backward.watch_output(output) if backward else output


def _hooks(cell: Cell, kind: str) -> list[Any]:
    """A copy, since a hook may remove itself."""
    return list(cell._hooks.get(kind, {}).values())


def cast_floats(value: Any, dtype: DType | None) -> Any:
    if dtype is None:
        return value
    halves_and_singles = (DType.float16, DType.bfloat16, DType.float32)
    tensors = _core.collect_tensors(value)
    if all(x.dtype == dtype or x.dtype not in halves_and_singles for x in tensors):
        return value
    return _core.with_tensors(value, [x.to(dtype) if x.dtype in halves_and_singles else x for x in tensors])


def _construct(cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contextlib.ExitStack() as scopes:
        if cell._is_dumped is not None:
            scopes.enter_context(_scopes.dumped(type(cell).__name__ if cell._is_dumped else None))
        if cell._policy is not None:
            scopes.enter_context(_scopes.precision(cell._policy))
        args, kwargs = cast_floats((args, kwargs), cell._input_dtype)
        construct = cell.construct
        if hasattr(cell, "bprop") and _core.is_grad_enabled():
            construct, args, kwargs = _with_bprop, (cell, args, kwargs), {}
        output = (
            _core.call_as_block(construct, args, kwargs) if cell._is_block else construct(*args, **kwargs)
        )
        return cast_floats(output, cell._output_dtype)


def _hollow(value: Any) -> Any:
    """The nesting of `value`, without the tensors, which would keep their own history alive."""
    return _core.with_tensors(value, [_core.zeros(0)] * len(_core.collect_tensors(value)))


def _with_bprop(cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with no_grad():
        output = cell.construct(*args, **kwargs)
    weights = cell.trainable_params()
    import inspect  # Slow to import, and rarely needed.

    # `bprop` takes every argument of `construct` in its place, however it was passed.
    bound = inspect.signature(cell.construct).bind(*args, **kwargs)
    bound.apply_defaults()
    arguments = (*bound.args, *bound.kwargs.values())
    counts = [len(_core.collect_tensors(argument)) for argument in arguments]
    hollow_arguments, hollow_output = _hollow(arguments), _hollow(output)

    def gradient(inputs: Sequence[Tensor], results: Sequence[Tensor], grads: Sequence[Tensor]) -> list[Any]:
        given = cell.bprop(
            *_core.with_tensors(hollow_arguments, inputs),
            *(_core.with_tensors(hollow_output, values) for values in (results, grads)),
        )
        by_weight: dict[Tensor, Tensor] = {}
        if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict):
            given, by_weight = given
        given = given if isinstance(given, tuple | list) else (given,)
        if len(given) != len(counts):
            raise ValueError(
                f"{type(cell).__name__}.bprop: got {len(given)} gradients, wanted {len(counts)}, "
                "one per argument of construct"
            )
        flat: list[Any] = []
        for grad, count in zip(given, counts, strict=True):
            flat += (
                [None] * count
                if grad is None or count == 0
                else grad
                if isinstance(grad, tuple | list)
                else [grad]
            )
        return flat + [by_weight.get(weight) for weight in weights]

    inputs = _core.collect_tensors(arguments) + list(weights)
    return _core.with_tensors(
        output, _core.with_gradient(inputs, _core.collect_tensors(output), gradient, True)
    )


class _BackwardHooks:
    """Runs a cell's backward hooks for one call, from identities on its arguments and on its results."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._grad_output: _Grads = ()
        self._input_count = 0
        self._has_tracked_input = False

    def watch_inputs(self, args: tuple[Any, ...]) -> Any:
        tensors = _core.collect_tensors(args)
        self._input_count = len(tensors)
        self._has_tracked_input = any(tensor.requires_grad for tensor in tensors)
        return (
            self._watched(args, self._leave)
            if self._has_tracked_input and _hooks(self._cell, "backward")
            else args
        )

    def watch_output(self, output: Any) -> Any:
        return self._watched(output, self._enter)

    @staticmethod
    def _watched(value: Any, change: Callable[[_Grads], _Grads]) -> Any:
        tensors = _core.collect_tensors(value)
        # Copies, since a hook may change a gradient in place that another tensor shares.
        watched = _core.with_gradient(
            tensors, tensors, lambda _, __, grads: change(tuple(g.clone() for g in grads)), False
        )
        return _core.with_tensors(
            value, [new if old.requires_grad else old for old, new in zip(tensors, watched, strict=True)]
        )

    def _enter(self, grads: _Grads) -> _Grads:
        self._grad_output = grads = self._run("backward_pre", grads)
        if not self._has_tracked_input:
            self._leave((None,) * self._input_count)
        return grads

    def _leave(self, grads: _Grads) -> _Grads:
        grad_output, self._grad_output = self._grad_output, ()
        return self._run("backward", grads, grad_output)

    def _run(self, kind: str, grads: _Grads, *more: _Grads) -> _Grads:
        for hook in _hooks(self._cell, kind):
            result = hook(self._cell, grads, *more)
            if result is not None and not (isinstance(result, tuple) and len(result) == len(grads)):
                raise RuntimeError(
                    f"a {kind} hook must return None or a tuple of {len(grads)} gradients, not {result!r}"
                )
            grads = grads if result is None else result
        return grads
