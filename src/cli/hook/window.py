"""Decides when a framework's profiler runs. No fault in it, or in the profiler, reaches the job."""

from __future__ import annotations

import atexit
import contextlib
import functools
import math
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from .adapter import Adapter, Patches
from .alarm import Alarm, interrupts_delicate_code
from .outputs import Outputs, tell
from .steps import Cycle, Stretch, stretches_for

_BYSTANDERS = ("threading", "multiprocessing", "logging", "torch", "tqdm")  # Their threads run no model.
_Method = TypeVar("_Method", bound="Callable[..., None]")


def _entry(method: _Method) -> _Method:
    """For what the job's code calls. The profiler's own calls of a model or a profiler are not the job's."""

    @functools.wraps(method)
    def guarded(self: Window, *args: Any) -> None:
        if self.is_over or not self._busy.acquire(blocking=False):
            return
        busy = self._busy
        try:
            method(self, *args)
        except Exception as error:
            tell(f"warning: {self.adapter.title} goes on unrecorded: {type(error).__name__}: {error}")
            self._end()
            if self._recording:
                self._recording = None
                with contextlib.suppress(Exception):
                    self.adapter.stop()
        finally:
            busy.release()

    return cast(_Method, guarded)


class _AtThreadEnd:
    """Kept in a thread's local storage, which that thread clears as it ends."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call, self._thread_id = call, threading.get_ident()

    def __del__(self, get_ident: Callable[[], int] = threading.get_ident) -> None:
        if get_ident() == self._thread_id:
            self._call()


class _Recording:
    def __init__(self, stretch: Stretch, draft: str, end: float, with_stack: bool) -> None:
        self.stretch, self.draft, self.with_stack = stretch, draft, with_stack
        self.end = min(end, time.monotonic() + stretch.most_seconds)
        self.thread_id = threading.get_ident()
        self.open_step: int | None = None
        self.whole_steps = range(0)


class Window:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.patches = Patches()  # Undone when nothing more will be recorded.
        self._options = adapter.options
        self._busy = threading.Lock()
        self._alarm = Alarm(self._on_alarm)
        self._outputs = Outputs(adapter.title.lower())
        self._stretches = stretches_for(self._options)
        self._recording: _Recording | None = None
        self.is_over = self._may_start_early = False
        self._warned: set[str] = set()
        self._retry_seconds = 0.05
        self._thread: threading.Thread | None = None  # The one that runs the model.
        self._local = threading.local()
        self._step = 0
        self._calls = Cycle()
        self._updates: Cycle | None = None
        self._untold = ""

    def begin(self) -> None:
        self.adapter.watch_other_profilers(self)
        self._watch()

    @_entry
    def _watch(self) -> None:
        # A process that the script starts is a helper until it runs a model.
        marker = f"GLASSINE_HOOK_{self.adapter.title.upper()}"
        self._may_start_early = os.environ.get(marker) != os.path.dirname(__file__)
        os.environ[marker] = os.path.dirname(__file__)
        self.adapter.watch_steps(self)
        if self.adapter.is_bound_to_thread:
            self.patches.wrap(threading.Thread, "start", self._watch_threads)
        os.register_at_fork(before=self._step_aside, after_in_child=self._after_fork)
        atexit.register(self._finish)
        self._advance()

    @property
    def counts_calls(self) -> bool:
        return not self.is_over and self._updates is None and bool(self._stretches)

    @_entry
    def model_runs(self, key: Hashable = None) -> None:
        """Before a call from outside any model. Until there is an update, a repeated `key` begins a step."""
        if not self._stretches or not self._is_on_its_thread():
            return
        if key is not None and self._updates is None and self._calls.completes(key):
            self._next_step()
        else:
            self._advance()

    @_entry
    def updated(self, key: Hashable) -> None:
        """After an optimizer's call, or the like."""
        if not self._is_on_its_thread():
            return
        if self._updates is None:
            self._updates = Cycle(key)
            if self._step > 0:  # What was counted so far only prepared the training.
                self._close()
                self._step, self._stretches, self._untold = 0, stretches_for(self._options), ""
        if self._updates.completes(key):
            self._next_step()

    @_entry
    def check(self) -> None:
        """At a moment when the framework may have become ready."""
        if threading.current_thread() is (self._thread or threading.main_thread()):
            self._advance()

    @_entry
    def give_way(self) -> None:
        self._close(keeps=self._thread is not None)
        self._end()
        tell(
            f"the script runs {self.adapter.title}'s profiler itself, so 'record' stops recording it."
            "\nPass what it writes to 'glassine summary'."
        )

    @_entry
    def leave_to_glassine(self) -> None:
        if self._thread is None:
            self._close(keeps=False)

    def _is_on_its_thread(self) -> bool:
        current = threading.current_thread()
        if self._thread is None or (self._thread is not current and not self._thread.is_alive()):
            if self._recording and not self._can_reach(self._recording):
                self._warn_once("misses a model that runs on another thread; choose later steps with --steps")
                return False
            self._thread = current
            if self._recording and self._recording.with_stack != self._options.with_stack:
                self._close(keeps=False)
        return self._thread is current

    def _can_reach(self, recording: _Recording) -> bool:
        return not self.adapter.is_bound_to_thread or recording.thread_id == threading.get_ident()

    def _next_step(self) -> None:
        recording = self._recording
        if recording and recording.open_step is not None:
            self.adapter.end_step()
            recording.open_step = None
            recording.whole_steps = range(self._step - len(recording.whole_steps), self._step + 1)
        self._step += 1
        self._advance(is_between_steps=True)

    def _advance(self, is_between_steps: bool = False) -> None:
        if self._recording and not self._can_reach(self._recording):
            return
        if self._recording and self._is_spent(self._recording):
            if not self.adapter.is_interruptible():
                return self._retry()
            self._close()
            self._may_start_early = False
            if self._thread is not None:  # Otherwise the model's first call starts the same stretch again.
                del self._stretches[0]
        if not self._recording:
            self._open_if_due()
            is_between_steps |= self._step == 0 and not self._options.begin
        if self._recording and is_between_steps:
            self.adapter.begin_step(self._step)
            self._recording.open_step = self._step

    def _is_spent(self, recording: _Recording) -> bool:
        stretch = recording.stretch
        is_full = self._step > stretch.last_step or len(recording.whole_steps) >= stretch.most_steps
        return is_full or time.monotonic() >= recording.end

    def _open_if_due(self) -> None:
        now = time.monotonic()
        self._stretches = [
            s for s in self._stretches if self._step <= s.last_step and now < self._options.end
        ]
        if not self._stretches:
            self._report()
            # Training may yet follow, and begin the count anew.
            return self._end() if self._updates or now >= self._options.end else None
        is_glassines = "glassine" in sys.modules and self._updates is None
        if self._step < self._stretches[0].first_step or is_glassines:
            return
        if self._thread is None and not self._may_start_early:
            return
        if now < self._options.begin:
            return self._alarm.set(self._options.begin - now)
        is_own_thread = threading.current_thread() is (self._thread or threading.main_thread())
        if not (
            is_own_thread and (self._thread or self.adapter.is_ready()) and self.adapter.is_interruptible()
        ):
            return self._retry()

        draft = self._outputs.new_draft()
        # Before a model runs, stacks would be those of imports, and slow them down many times over.
        with_stack = self._options.with_stack and (self._thread is not None or self._options.end < math.inf)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.adapter.start(draft, with_stack)
        self._recording = _Recording(self._stretches[0], draft, self._options.end, with_stack)
        self._retry_seconds = 0.05
        if self.adapter.is_bound_to_thread and not hasattr(self._local, "at_end"):
            self._local.at_end = _AtThreadEnd(self._on_thread_end)
        if self._recording.end < math.inf:
            self._alarm.set(self._recording.end - time.monotonic())
        if (
            "multiprocessing.util" in sys.modules
        ):  # Its forked children end without calling atexit's functions.
            sys.modules["multiprocessing.util"].Finalize(None, self._finish, exitpriority=100)

    def _close(self, keeps: bool = True) -> None:
        recording, self._recording = self._recording, None
        if not recording or not self._can_reach(recording):
            return
        self._alarm.cancel()
        steps = recording.whole_steps
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.adapter.stop()
            is_better = keeps and (steps or self._step == 0 or not self._outputs.has_recording)
            saved = self.adapter.save(recording.draft, recording.open_step) if is_better else None
        if saved:
            self._outputs.keep(recording.draft, *saved, self.adapter.rank(), self._thread is not None)
            self._untold = self._describe(recording)
        self._outputs.remove(recording.draft)

    def _describe(self, recording: _Recording) -> str:
        steps, title = recording.whole_steps, self.adapter.title
        is_cut = time.monotonic() >= recording.end < self._options.end
        limit = f" for {recording.stretch.most_seconds} s" if is_cut else ""
        if not steps:
            text = f"recorded {title}{limit} and found no whole step"
        else:
            numbers = f"steps {steps[0]}-{steps[-1]}" if len(steps) > 1 else f"step {steps[0]}"
            unit = (
                "up to an update or a gradient" if self._updates else "from one call of a model to the next"
            )
            text = f"recorded {numbers} of {title}{limit}; a step runs {unit}"
        if recording.stretch.most_seconds < math.inf:
            text += "\nChoose another window with --steps, or --delay and --duration."
        return text

    def _report(self) -> None:
        """A process without a model is silent, unless it has something to say of the flags."""
        flags = self._options.flags_beyond(self.adapter.followed)
        if self._untold and flags:
            self._warn_once(f"cannot follow {', '.join(flags)}")
        if self._untold and self._thread is not None:
            tell(self._untold)
        self._untold = ""

    def _warn_once(self, fault: str) -> None:
        if fault not in self._warned:
            self._warned.add(fault)
            tell(f"warning: {self.adapter.title}'s profiler {fault}")

    def _end(self) -> None:
        self.is_over = True
        self._alarm.cancel()
        self.patches.undo()
        self._report()

    def _retry(self) -> None:
        self._alarm.set(self._retry_seconds)
        self._retry_seconds = min(1.2 * self._retry_seconds, 2)

    def _on_alarm(self) -> None:
        if self.is_over:
            return
        if self._busy.locked() or interrupts_delicate_code():
            with contextlib.suppress(RuntimeError):  # No thread starts while the interpreter ends.
                self._retry()
        else:
            self.check()

    @_entry
    def _finish(self) -> None:
        self._close()
        if (
            self._thread is not None
            and not self._outputs.has_recording
            and self._step < self._options.first_step
        ):
            tell(f"warning: {self.adapter.title} ran {self._step} whole steps, and --steps begins after them")
        self._end()

    def _on_thread_end(self) -> None:
        if self._recording and self._can_reach(self._recording):
            self._finish()

    def _watch_threads(self, start: Callable[[threading.Thread], None]) -> Callable[..., None]:
        def watched(thread: threading.Thread) -> None:
            owner = str(getattr(getattr(thread, "_target", None) or type(thread), "__module__", ""))
            if not (thread.daemon and owner.startswith(_BYSTANDERS)):
                self._step_aside()
            start(thread)

        return watched

    @_entry
    def _step_aside(self) -> None:
        """The model may be about to run in a new thread or process, which needs the profiler for itself."""
        recording = self._recording
        if (
            recording
            and self._thread is None
            and self._options.end == math.inf
            and self._can_reach(recording)
        ):
            self._close()
            self._may_start_early = False

    def _after_fork(self) -> None:
        is_helper = self._recording is not None or self._thread is not None or self._busy.locked()
        if self._recording:
            with contextlib.suppress(Exception):
                self.adapter.mute()
        self.is_over |= is_helper
        self._may_start_early, self._untold = False, ""
        self._busy = threading.Lock()
        self._alarm = Alarm(self._on_alarm)
        self._outputs = Outputs(self.adapter.title.lower())
