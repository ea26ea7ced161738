"""Gradients of functions, and the switches for noting them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, ParamSpec, TypeVar

from . import _core
from ._core import Tensor
from ._dynamic import MutableFloat, with_mutables_as
from ._errors import bad_argument

_P = ParamSpec("_P")
_R = TypeVar("_R")

_Positions = int | Sequence[int] | None
_Weights = Tensor | Iterable[Tensor] | None


class _GradMode:
    _enabled: ClassVar[bool]

    def __init__(self) -> None:
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(_core.is_grad_enabled())
        _core.set_grad_enabled(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _core.set_grad_enabled(self._previous.pop())

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        import inspect  # Slow to import, and rarely needed.

        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            wanted = "a plain function, since this one's body runs later; put a `with` block inside it"
            raise bad_argument(type(self).__name__, "function", function, wanted, TypeError)

        @functools.wraps(function)
        def in_mode(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with type(self)():  # A new one, since threads can share the function.
                return function(*args, **kwargs)

        return in_mode


class no_grad(_GradMode):
    """A context or decorator in which this thread's ops keep no history."""

    _enabled = False


class enable_grad(_GradMode):
    """A context or decorator that undoes an outer `no_grad`."""

    _enabled = True


def _as_list(arg: str, given: Any, kind: type, wanted: str) -> list[Any]:
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, kind) else [given]
    if not all(isinstance(item, kind) and not isinstance(item, bool) for item in items):
        raise bad_argument("grad", arg, given, wanted, TypeError)
    return items


def _is_nested(argument: Any) -> bool:
    return isinstance(argument, tuple | list | dict | MutableFloat) and bool(
        _core.collect_tensors(with_mutables_as(argument, Tensor))
    )


def _differentiate_nested(
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    positions: list[int],
    weights: list[Tensor],
    has_aux: bool,
) -> tuple[Any, Any, Any]:
    """The gradient by a tuple, list or dict has its nesting."""
    for i in positions:
        if not (
            0 <= i < len(args)
            and positions.count(i) == 1
            and (isinstance(args[i], Tensor) or _is_nested(args[i]))
        ):
            raise bad_argument(
                "grad", "grad_position", i, "distinct positions of arguments that hold tensors"
            )
    chosen = with_mutables_as(tuple(args[i] for i in positions), Tensor)
    tensors = _core.collect_tensors(chosen)

    def of_tensors(*given: Any) -> Any:
        replaced = dict(zip(positions, _core.with_tensors(chosen, given[:-1]), strict=True))
        return fn(*(replaced.get(i, argument) for i, argument in enumerate(args)), **kwargs)

    differentiate = _core.GradOptions(list(range(len(tensors))), weights, has_aux).differentiate
    value, grads, by_weight = differentiate(of_tensors, (*tensors, (args, kwargs)), {})
    return value, _core.with_tensors(chosen, grads), by_weight


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: _Positions = 0,
    weights: _Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Callable[..., tuple[Any, Any]]:
    """Returns a function that gives `fn`'s result and the gradient of the sum of that result's elements.

    The gradient is by the arguments at `grad_position`, by `weights`, or a pair of both. One position or one
    bare weight gives a tensor, and several a tuple; a position may hold a tuple, list or dict of tensors.
    With `has_aux`, only the first of `fn`'s results is differentiated. With `return_ids`, each gradient comes
    with its position or its parameter's name.

    The results can be differentiated again when the call lies inside another `grad`, or an argument requires
    a gradient. Otherwise they are constants.
    """
    if not callable(fn):
        raise bad_argument("grad", "fn", fn, "a function or a cell", TypeError)
    positions = _as_list("grad_position", grad_position, int, "an int, several, or None")
    parameters = _as_list("weights", weights, Tensor, "a parameter, several, or None")
    if not positions and not parameters:
        raise bad_argument("grad", "weights", weights, "parameters, since there is no grad_position")
    differentiate = _core.GradOptions(positions, parameters, has_aux).differentiate
    names = [getattr(parameter, "name", None) for parameter in parameters]
    is_bare_weight = isinstance(weights, Tensor)

    def with_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        by_position: Any
        by_weight: Any
        if positions and any(_is_nested(args[i]) for i in positions if 0 <= i < len(args)):
            value, by_position, by_weight = _differentiate_nested(
                fn, args, kwargs, positions, parameters, has_aux
            )
        else:
            value, by_position, by_weight = differentiate(fn, args, kwargs)
        if return_ids:
            by_position = tuple(zip(positions, by_position, strict=True))
            by_weight = tuple(zip(names, by_weight, strict=True))
        if is_bare_weight:
            by_weight = by_weight[0]
        if not positions:
            return value, by_weight
        if len(positions) == 1:
            by_position = by_position[0]
        return value, by_position if weights is None else (by_position, by_weight)

    return with_gradient


def grad(
    fn: Callable[..., Any],
    grad_position: _Positions = 0,
    weights: _Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Callable[..., Any]:
    """Like `value_and_grad`, but gives the gradient alone, or with `has_aux` it and `fn`'s other results."""
    with_value = value_and_grad(fn, grad_position, weights, has_aux, return_ids)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = with_value(*args, **kwargs)
        return (result, tuple(value[1:])) if has_aux else result

    return gradient
