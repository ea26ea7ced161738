"""The program's own marks and ranges."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from .. import _core
from .._errors import bad_argument, counted, instance

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _encoded(op: str, message: str, stream: object, domain: str) -> tuple[bytes, bytes]:
    texts = instance(op, "message", message, str), instance(op, "domain", domain, str)
    if stream is not None and _core.records_markers():
        _core.run_pending_ops()
    return texts[0].encode(errors="replace"), texts[1].encode(errors="replace")


class _Scope:
    """A context manager that also decorates functions, and that threads may use at once in that form."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._open: list[int] = []

    def _begin(self, name: str) -> int:
        raise NotImplementedError

    def _end(self, name: str, token: int) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._open.append(self._begin(self._name or ""))
        return self

    def __exit__(self, *exception: object) -> None:
        self._end(self._name or "", self._open.pop())

    def __call__(self, function: _Function) -> _Function:
        name = self._name or getattr(function, "__qualname__", None) or type(function).__name__

        def call(*args: Any, **kwargs: Any) -> Any:
            token = self._begin(name)
            try:
                return function(*args, **kwargs)
            finally:
                self._end(name, token)

        async def await_call(*args: Any, **kwargs: Any) -> Any:
            token = self._begin(name)
            try:
                return await function(*args, **kwargs)
            finally:
                self._end(name, token)

        return cast(
            _Function,
            functools.wraps(function)(await_call if inspect.iscoroutinefunction(function) else call),
        )


class _Range(_Scope):
    def __init__(self, message: str | None, stream: object, domain: str) -> None:
        super().__init__(message)
        self._stream, self._domain = stream, instance("mstx.range", "domain", domain, str)

    def _begin(self, name: str) -> int:
        return mstx.range_start(name, self._stream, self._domain)

    def _end(self, name: str, token: int) -> None:
        mstx.range_end(token, self._domain)


class mstx:
    """Markers, which a profiler keeps when it is given `mstx=True`.

    In a compiled function, work runs after the lines that ask for it; with any `stream` but None, a marker
    first waits for that work.
    """

    _waiting_ranges: set[int] = set()  # noqa: RUF012

    @staticmethod
    def mark(message: str, stream: object = None, domain: str = "default") -> None:
        """Marks a moment."""
        _core.mark(*_encoded("mstx.mark", message, stream, domain))

    @staticmethod
    def range_start(message: str, stream: object = None, domain: str = "default") -> int:
        """Begins a range, and returns its id: 0 if it is not recorded."""
        range_id = _core.start_range(*_encoded("mstx.range_start", message, stream, domain))
        if range_id and stream is not None:
            mstx._waiting_ranges.add(range_id)
        return range_id

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        """Ends a range that this or another thread began. It stays in the domain of its start."""
        instance("mstx.range_end", "domain", domain, str)
        if counted("mstx.range_end", "range_id", range_id, 0) >= 2**32 - 1:
            raise bad_argument("mstx.range_end", "range_id", range_id, "what range_start returned")
        if range_id in mstx._waiting_ranges:
            mstx._waiting_ranges.discard(range_id)
            _core.run_pending_ops()
        _core.end_range(range_id)

    @staticmethod
    def range(message: Any = None, stream: object = None, domain: str = "default") -> Any:
        """A range for `with`, or a decorator, whose message is by default the function's name."""
        if callable(message):
            return _Range(None, stream, domain)(message)
        return _Range(
            None if message is None else instance("mstx.range", "message", message, str), stream, domain
        )

    mstx_range = range


class record_function(_Scope):
    """Names a block or a function among the operators of a profile. It needs no `mstx=True`."""

    def __init__(self, name: str) -> None:
        super().__init__(instance("record_function", "name", name, str))

    def _begin(self, name: str) -> int:
        return _core.HostSite.start()

    def _end(self, name: str, token: int) -> None:
        if token:
            _site(name).finish(token)


@functools.lru_cache(1024)
def _site(name: str) -> _core.HostSite:
    return _core.HostSite("annotation", name.encode(errors="replace").decode())
