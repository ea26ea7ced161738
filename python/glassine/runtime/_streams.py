"""Streams: ordered queues of ops, each run by a thread of its own."""

import os
import threading
from typing import Any

from .. import _core
from .._errors import bad_argument, counted, instance

# A child has none of the streams' threads, and may need their tensors.
os.register_at_fork(before=_core.let_streams_finish)


class Stream:
    """A queue of ops that run in order, beside the caller and other streams.

    An op waits for the work that makes its inputs, on whichever stream, and so does a read of a tensor's
    value. What fails on a stream is raised by the next wait for it. When more streams have work than
    `dispatch_threads_num`, the lowest `priority` goes first.
    """

    def __init__(self, priority: int = 0) -> None:
        if counted("Stream", "priority", priority, -(2**31)) >= 2**31:
            raise bad_argument("Stream", "priority", priority, "less than 2^31")
        self._native = _core.Stream(priority)

    @property
    def id(self) -> int:
        """0 for the default stream, 1 for the communication stream."""
        return self._native.id

    def synchronize(self) -> None:
        """Waits for its work."""
        self._native.synchronize()

    def query(self) -> bool:
        """Whether all its work is done."""
        return self._native.query()

    def record_event(self, event: "Event | None" = None) -> "Event":
        """Records the event, or a new one, after its work so far."""
        event = Event() if event is None else instance("record_event", "event", event, Event)
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        """Holds back its later work, and not the caller, until the event."""
        self._native.wait_event(instance("wait_event", "event", event, Event)._native)

    def wait_stream(self, stream: "Stream") -> None:
        """Holds back its later work until the work that the other has now is done."""
        self._native.wait_stream(instance("wait_stream", "stream", stream, Stream)._native)

    def __eq__(self, other: object) -> bool:
        return self.id == instance("Stream.__eq__", "other", other, Stream).id

    def __hash__(self) -> int:
        return hash((Stream, self.id))

    def __repr__(self) -> str:
        return f"Stream(id={self.id}, priority={self._native.priority})"


def _wrapped(native: _core.Stream) -> Stream:
    stream = Stream.__new__(Stream)
    stream._native = native
    return stream


def _or_current(op: str, stream: Stream | None) -> _core.Stream:
    return _core.current_stream() if stream is None else instance(op, "stream", stream, Stream)._native


class Event:
    """A point in a stream's work. Unless `blocking`, a wait for it spins briefly before it sleeps."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._native = _core.Event(
            instance("Event", "enable_timing", enable_timing, bool),
            instance("Event", "blocking", blocking, bool),
        )

    def record(self, stream: Stream | None = None) -> None:
        """Places it after the work that the stream, or the current one, has so far."""
        self._native.record(_or_current("Event.record", stream))

    def wait(self, stream: Stream | None = None) -> None:
        """Holds back the later work of the stream, or of the current one, until this event."""
        _or_current("Event.wait", stream).wait_event(self._native)

    def synchronize(self) -> None:
        """Waits for the work before it."""
        self._native.synchronize()

    def query(self) -> bool:
        """Whether the work before it is done; true if it was never recorded."""
        return self._native.query()

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this event to the other. It waits for both, which need `enable_timing`."""
        return self._native.elapsed_time(instance("elapsed_time", "end_event", end_event, Event)._native)


class StreamCtx:
    """Makes a stream this thread's current one for a `with` block. With None it does nothing."""

    def __init__(self, ctx_stream: Stream | None) -> None:
        self._stream = None if ctx_stream is None else instance("StreamCtx", "ctx_stream", ctx_stream, Stream)
        self._outer: dict[int, list[_core.Stream]] = {}  # By thread, since one object may be entered often.

    def __enter__(self) -> None:
        if self._stream is not None:
            self._outer.setdefault(threading.get_ident(), []).append(_core.current_stream())
            _core.set_cur_stream(self._stream._native)

    def __exit__(self, *exception: Any) -> None:
        if self._stream is not None:
            _core.set_cur_stream(self._outer[threading.get_ident()].pop())


def current_stream() -> Stream:
    """Where this thread's ops go."""
    return _wrapped(_core.current_stream())


def default_stream() -> Stream:
    """The stream on which ops run at once, on the caller's thread."""
    return _wrapped(_core.default_stream())


def communication_stream() -> Stream:
    """The stream on which collectives run, in the order of their calls."""
    return _wrapped(_core.communication_stream())


def set_cur_stream(stream: Stream) -> None:
    """Sends this thread's later ops to the stream."""
    _core.set_cur_stream(instance("set_cur_stream", "stream", stream, Stream)._native)
