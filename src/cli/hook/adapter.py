"""What the window needs of a framework, and the means that adapters share."""

from __future__ import annotations

import abc
import contextlib
import functools
import glob
import mmap
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .options import Options

if TYPE_CHECKING:
    from .window import Window

STEP_PREFIX = "ProfilerStep#"


class Adapter(abc.ABC):
    title: str
    followed: tuple[str, ...] = ()  # The keys of the options that its profiler can follow.
    is_bound_to_thread = False  # Only the thread that starts the profiler is recorded, and can stop it.

    def __init__(self, options: Options) -> None:
        self.options = options

    @abc.abstractmethod
    def watch_steps(self, window: Window) -> None:
        """Makes the framework tell the window of its calls."""

    @abc.abstractmethod
    def watch_other_profilers(self, window: Window) -> None:
        """Makes the window give way before the script starts a profiler."""

    @abc.abstractmethod
    def is_ready(self) -> bool:
        """Whether the profiler can start before a model runs, and settle nothing in the script's stead."""

    def is_interruptible(self) -> bool:
        """Whether the profiler can start or stop at this point of this thread."""
        return True

    @abc.abstractmethod
    def start(self, folder: str, with_stack: bool) -> None:
        """Starts the profiler, which may write into that empty folder."""

    @abc.abstractmethod
    def begin_step(self, number: int) -> None: ...

    @abc.abstractmethod
    def end_step(self) -> None: ...

    @abc.abstractmethod
    def stop(self) -> None: ...

    @abc.abstractmethod
    def save(self, folder: str, cut_step: int | None) -> tuple[str, str] | None:
        """After `stop`, gives the recording's path and the suffix for its name, unless it has no operator.

        `cut_step` was begun and not ended, and must not show as a step.
        """

    def mute(self) -> None:  # noqa: B027
        """Keeps a forked child from collecting for a profiler that it inherited."""

    def rank(self) -> int | None:
        """As the framework's process group has it."""
        return None


class Patches:
    """Attributes that are replaced for a time."""

    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []
        self._subsets: list[Patches] = []

    def subset(self) -> Patches:
        """For patches that may be undone before these, and are undone with them at the latest."""
        self._subsets.append(Patches())
        return self._subsets[-1]

    def wrap(self, owner: Any, name: str, make: Callable[[Any], Any]) -> None:
        """Does nothing in a release that lacks the attribute."""
        original = getattr(owner, name, None)
        if original is not None:
            wrapper = functools.wraps(original)(make(original))
            self._made.append((owner, name, original, wrapper))
            setattr(owner, name, wrapper)

    def precede(self, owner: Any, name: str, first: Callable[[], None]) -> None:
        def make(original: Any) -> Any:
            def preceded(*args: Any, **kwargs: Any) -> Any:
                first()
                return original(*args, **kwargs)

            return preceded

        self.wrap(owner, name, make)

    def undo(self) -> None:
        for subset in self._subsets:
            subset.undo()
        while self._made:
            owner, name, original, wrapper = self._made.pop()
            _exchange(owner, name, wrapper, original)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        for owner, name, original, wrapper in reversed(self._made):
            _exchange(owner, name, wrapper, original)
        try:
            yield
        finally:
            for owner, name, original, wrapper in self._made:
                _exchange(owner, name, original, wrapper)


def _exchange(owner: Any, name: str, old: Any, new: Any) -> None:
    if getattr(owner, name) is old:  # Another's patch on top of ours stays.
        setattr(owner, name, new)


def find(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))


def finish_timeline(path: str, cut_step: int | None, sign_of_work: bytes = b"{") -> bool:
    """Renames the step in a JSON trace, in place. Gives whether the trace holds that sign."""
    name = f'"{STEP_PREFIX}{cut_step}"'.encode()
    # Not written through the mapping, where a full disk would end the job with a signal.
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        at = text.find(name)
        while at >= 0:
            os.pwrite(file.fileno(), b'"Part of step ', at)
            at = text.find(name, at + 1)
        return text.find(sign_of_work, 0) >= 0


def save_vendor_folder(folder: str, cut_step: int | None) -> tuple[str, str] | None:
    """For the profilers of torch_npu and MindSpore, which have written it on stopping."""
    for path in find(folder, "*_ascend_*"):
        for timeline in find(path, "ASCEND_PROFILER_OUTPUT/trace_view.json"):
            finish_timeline(timeline, cut_step)
        return path, ""
    raise FileNotFoundError(f"the profiler wrote nothing into {folder}")
