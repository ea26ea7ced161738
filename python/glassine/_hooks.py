"""Hooks on tensors, and the handles that remove hooks."""

import weakref
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Tensor
from ._errors import bad_argument


class HookHandle:
    """Removes a hook. It keeps neither the hook nor its owner alive."""

    def __init__(self, remove: Callable[[], object]) -> None:
        self._remove = remove

    def remove(self) -> None:
        """Removes the hook, if it is still there."""
        _core.outdate_replays()
        self._remove()

    def __enter__(self) -> "HookHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks(dict[int, Any]):
    """Hooks of one kind, in the order of their registration."""

    _count = 0

    def add(self, hook: Any) -> tuple[int, HookHandle]:
        key = self._count = self._count + 1
        self[key] = hook
        owner = weakref.ref(self)
        return key, HookHandle(lambda: (owner() or Hooks()).pop(key, None))


def require_callable(op: str, hook: Any) -> None:
    if not callable(hook):
        raise bad_argument(op, "hook", hook, "a function", TypeError)


def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Calls `hook` with this tensor's gradient in each backward pass.

    A result other than None replaces it.
    """
    require_callable("register_hook", hook)
    if not hasattr(self, "__dict__"):
        return HookHandle(_core.register_hook(self, hook).remove)
    # A parameter holds its hooks itself, where the collector can see one that leads back to it.
    hooks = self.__dict__.setdefault("_hooks", Hooks())
    key, own = hooks.add(hook)
    owner = weakref.ref(hooks)
    native = _core.register_hook(self, lambda grad: (owner() or {}).get(key, lambda _: None)(grad))

    def remove() -> None:
        own.remove()
        native.remove()

    return HookHandle(remove)
