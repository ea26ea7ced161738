"""Compiling the tensor work of a function."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from . import _core
from ._errors import bad_argument
from .nn import Cell

_F = TypeVar("_F", bound=Callable[..., Any])


class _CompiledMethod:
    """Unlike a closure, it follows its cell into a deep copy or a pickle."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method
        self._compiled = jit(method)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _CompiledMethod, (self._method,)


@overload
def jit(function: _F) -> _F: ...
@overload
def jit(function: None = None) -> Callable[[_F], _F]: ...
def jit(function: Any = None) -> Any:
    """Compiles a function, a method, a cell or a cell's class.

    The Python body runs on every call, but its ops are only noted. They then run as one fused graph, which is
    compiled when that sequence of ops and shapes is new. Reading a tensor's value in the body runs what is
    pending. So the results are always those of the plain function.
    """
    if function is None:
        return jit
    if isinstance(function, Cell):
        function.construct = _CompiledMethod(function.construct)
        return function
    if isinstance(function, type) and issubclass(function, Cell):
        function.construct = jit(function.construct)
        return function
    if not callable(function):
        raise bad_argument("jit", "function", function, "a function, a method or a cell", TypeError)
    run = _core.JitName(getattr(function, "__qualname__", type(function).__qualname__)).run

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return run(function, args, kwargs)

    return compiled
