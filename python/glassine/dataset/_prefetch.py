"""Preparing rows on other threads, and recording the time that takes."""

import collections
import functools
import queue
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, Self, TypeVar

from .._core import HostSite, QueueSite, follow_dataset_affinity
from .._errors import counted
from . import config

_T = TypeVar("_T")
_END = object()
_QUEUE = QueueSite("prefetched")


@functools.cache
def _site(name: str) -> HostSite:
    return HostSite("dataset", f"Dataset::{name}")


def timed(name: str, function: Callable[..., _T]) -> Callable[..., _T]:
    """`function`, with each call a span of the profile."""
    site = _site(name)

    def call(*args: Any) -> _T:
        start = site.start()
        try:
            return function(*args)
        finally:
            site.finish(start)

    return call


def timed_items(name: str, items: Iterable[_T]) -> Iterator[_T]:
    take = timed(name, functools.partial(next, iter(items), _END))
    while (item := take()) is not _END:
        yield item


def worker_count(
    op: str, given: int | None, asks_for_processes: bool = False, max_rowsize: Any = None
) -> int:
    """`max_rowsize` makes room for rows that pass between processes; here rows of any size fit."""
    count = config.get_num_parallel_workers() if given is None else counted(op, "num_parallel_workers", given)
    if asks_for_processes and count > 1:
        warnings.warn(
            f"{op}: the workers are threads, so python_multiprocessing has no effect.", stacklevel=3
        )
    return count


def _started(work: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        follow_dataset_affinity()
        work()

    thread = threading.Thread(target=run, name="glassine-dataset", daemon=True)
    thread.start()
    return thread


def _wait_briefly(threads: Iterable[threading.Thread]) -> None:
    """So that the next pass does not share the source with this one; but a source may block for good."""
    deadline = time.monotonic() + 1
    for thread in threads:
        if thread is not threading.current_thread() and not sys.is_finalizing():
            thread.join(max(deadline - time.monotonic(), 0))


def in_parallel(function: Callable[[Any], _T], items: Iterable[Any], workers: int) -> Iterator[_T]:
    """`map`, in order, with a bounded lead."""
    if workers == 1:
        for item in items:  # `map` would take a StopIteration from the function for the end of the data.
            yield function(item)
        return
    from concurrent.futures import Future  # Not its executor, whose threads would hold up the program's exit.

    tasks: queue.SimpleQueue[tuple[Future[_T], Any] | None] = queue.SimpleQueue()
    pending: collections.deque[Future[_T]] = collections.deque()

    def work() -> None:
        while (task := tasks.get()) is not None:
            if task[0].set_running_or_notify_cancel():
                try:
                    task[0].set_result(function(task[1]))
                except BaseException as error:
                    task[0].set_exception(error)

    threads = [_started(work) for _ in range(workers)]
    try:
        for item in items:
            pending.append(Future())
            tasks.put((pending[-1], item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        for _ in threads:
            tasks.put(None)
        _wait_briefly(threads)


def prefetched(items: Iterator[_T], depth: int) -> Generator[_T, None, None]:
    """The items, made on a thread that stays `depth` ahead and ends with this generator.

    Its errors are raised here.
    """
    ready: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    room, is_closed = threading.Semaphore(depth), threading.Event()

    def produce() -> None:
        try:
            while room.acquire() and not is_closed.is_set() and (item := next(items, _END)) is not _END:
                ready.put((item, None))
            ready.put((_END, None))
        except BaseException as error:
            ready.put((_END, error))

    thread = _started(produce)
    take = timed("Iterator::GetNext", ready.get)
    try:
        while True:
            _QUEUE.count(ready.qsize())
            item, error = take()
            if error is not None:
                raise error
            if item is _END:
                return
            room.release()
            yield item
    finally:
        is_closed.set()
        room.release()
        _wait_briefly([thread])


class Epochs:
    """An iterator that, after the end of one epoch, goes on with the next."""

    def __init__(self, start: Callable[[], Iterator[Any]], epochs: int) -> None:
        self._start = start
        self._left = -1 if epochs == -1 else counted("Dataset", "num_epochs", epochs)
        self._current: Iterator[Any] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._current is None:
            if self._left == 0:
                raise RuntimeError("this iterator has given all its epochs; make it with a larger num_epochs")
            self._left -= 1
            self._current = self._start()
        try:
            return next(self._current)
        except BaseException:
            self._current = None
            raise
