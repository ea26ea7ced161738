"""Decorators that say how a part of a program enters a compiled function."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _core
from ._compiler import describe_arguments
from ._errors import bad_argument, instance, one_of

_C = TypeVar("_C", bound=type)
_MOST_RESULTS = 1024


def lazy_inline(fn: Any = None, attrs: str | Sequence[str] | None = None, policy: str | None = None) -> Any:
    """Decorates a cell's `__init__`, so that a block that repeats is compiled once.

    In a compiled function, each call of such a cell and its backward pass are graphs of their own. Every
    instance keeps its own weights.

    Instances share a graph exactly when their ops are equal, so `attrs` is only checked. With the `policy`
    'front', the cell joins the graph around it as any other does.
    """
    op = "lazy_inline"
    one_of(op, "policy", policy, None, "front")
    names = [attrs] if isinstance(attrs, str) else [] if attrs is None else attrs
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise bad_argument(op, "attrs", attrs, "the name of an attribute, or a list of them")
    if fn is None:
        return functools.partial(lazy_inline, attrs=attrs, policy=policy)
    if isinstance(fn, type) or getattr(fn, "__name__", None) != "__init__":
        raise bad_argument(op, "fn", fn, "the `__init__` of a cell; a function takes no_inline")

    @functools.wraps(fn)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        if not isinstance(self, _core.CellBase):
            raise bad_argument(op, "fn", fn, "the `__init__` of a cell")
        fn(self, *args, **kwargs)
        for name in names:
            if not hasattr(self, name):
                raise bad_argument(op, "attrs", name, f"an attribute of {type(self).__name__}")
        if policy is None:
            vars(self).update(_is_block=True, _has_extras=True)

    return initialize


def no_inline(fn: Callable[..., Any] | None = None) -> Any:
    """As `lazy_inline`, for a function: inside a compiled one, each call of it is a graph of its own."""
    if fn is None:
        return no_inline
    if not callable(fn) or isinstance(fn, type):
        raise bad_argument("no_inline", "fn", fn, "a function", TypeError)

    @functools.wraps(fn)
    def block(*args: Any, **kwargs: Any) -> Any:
        return _core.call_as_block(fn, args, kwargs)

    return block


def jit_class(cls: _C) -> _C:
    """Returns the class: compiled code can use any object's attributes and methods."""
    if not isinstance(cls, type) or issubclass(cls, _core.CellBase):
        raise bad_argument("jit_class", "cls", cls, "a class that is no cell", TypeError)
    return cls


ms_class = jit_class


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """For a function of plain values. With `reuse_result`, it runs once for equal arguments.

    A call with a tensor always runs it, and with `check` gives a warning. Without `get_instance`, the result
    is a class whose instances are the function. `name` replaces its name.
    """
    for arg, value in (("get_instance", get_instance), ("reuse_result", reuse_result), ("check", check)):
        instance("constexpr", arg, value, bool)
    if fn is None:
        return functools.partial(
            constexpr, get_instance=get_instance, name=name, reuse_result=reuse_result, check=check
        )
    if not callable(fn):
        raise bad_argument("constexpr", "fn", fn, "a function", TypeError)
    title = getattr(fn, "__name__", "constexpr") if name is None else instance("constexpr", "name", name, str)
    results: dict[Any, Any] = {}

    @functools.wraps(fn)
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        if _core.collect_tensors((args, kwargs)):
            if check:
                warnings.warn(
                    f"constexpr: {title} was given a tensor, so its result is no constant.", stacklevel=2
                )
            return fn(*args, **kwargs)
        key = describe_arguments((args, kwargs)) if reuse_result else None
        if key is None:
            return fn(*args, **kwargs)
        if len(results) == _MOST_RESULTS:
            results.clear()
        return results[key] if key in results else results.setdefault(key, fn(*args, **kwargs))

    evaluate.__name__ = title
    return (
        evaluate
        if get_instance
        else type(title, (), {"__call__": staticmethod(evaluate), "__doc__": fn.__doc__})
    )
