"""Captures that begin when a file changes, in a job that is already running."""

import contextlib
import json
import os
import time
from collections.abc import Callable
from typing import Any

from .. import _core
from .._errors import bounded
from ..train._callbacks import Callback
from . import _requests
from ._choices import ProfilerAction
from ._handler import path_of, tensorboard_trace_handler
from ._notices import warn
from ._profile import BaseProfiler
from ._requests import Request, UnreadableError


class _Watcher:
    """Looks at the file between steps, so that it needs no thread."""

    def __init__(
        self,
        folder: str,
        template: dict[str, Any],
        interpret: Callable[[str, dict[str, Any]], Request | None],
        first_step: int,
        poll_interval: float,
    ) -> None:
        self._path = os.path.join(folder, "profiler_config.json")
        self._interpret, self._interval = interpret, poll_interval
        self._step = first_step
        self._seen: bytes | str | None = None  # What the file held last, or why it could not be read.
        self._accepted: Request | None = None
        self._waiting: Request | None = None
        self._profiler: BaseProfiler | None = None
        self._last_step = 0
        self._pid = os.getpid()
        _core.make_folders(os.fsencode(folder))
        with contextlib.suppress(OSError):  # A read-only folder still serves.
            _core.create_file(os.fsencode(self._path), json.dumps(template, indent=2) + "\n")
        self._poll(tolerated=(UnreadableError,))
        self._begin_if_due()

    def _read(self) -> bytes | str:
        try:
            # Opening a pipe would otherwise stop the job.
            with open(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return file.read(_requests.MOST_BYTES + 1) or b""
        except OSError as error:
            return f"{self._path} cannot be read: {error.strerror}"

    def _poll(self, tolerated: tuple[type[Exception], ...]) -> None:
        self._next_poll = time.monotonic() + self._interval
        if (content := self._read()) == self._seen:
            return
        self._seen = content
        try:
            if isinstance(content, str):
                raise UnreadableError(content)
            request = self._interpret(self._path, _requests.parse_object(self._path, content))
        except tolerated as error:
            warn(f"{error}. The job goes on, and the file is read again when it changes")
            return
        if request != self._accepted:
            self.stop()
            self._accepted = self._waiting = request

    def _begin_if_due(self) -> None:
        request = self._waiting
        if request is None or self._profiler is not None or (request.start or 0) > self._step:
            return
        self._waiting = None
        start = self._step if request.start is None else request.start
        first, last = start + request.warmup, start + request.warmup + request.active - 1
        if first < self._step:
            outcome = "none is recorded" if last < self._step else "the rest are recorded"
            warn(f"{self._path} asks for steps {first} to {last}, but step {self._step} has begun; {outcome}")
        if last < self._step:
            return

        def schedule(step: int) -> ProfilerAction:
            return ProfilerAction(1 if step < first else 2 if step < last else 3 if step == last else 0)

        handler = tensorboard_trace_handler(request.folder, None, request.analyse, request.in_background)
        try:
            self._profiler = BaseProfiler(
                self._path, request.options, schedule, handler, first_step=self._step
            )
        except (OSError, ValueError) as error:
            warn(f"{error}. The job goes on, and steps {first} to {last} are not recorded")
            return
        self._profiler.__enter__()
        self._last_step = last

    def restart_step(self) -> None:
        """The step begins only now."""
        if self._profiler is not None:
            self._profiler._core.cancel()
            self._profiler.start()

    def recount(self, step: int) -> None:
        """The steps so far were miscounted, so what was recorded of them is dropped and asked for again."""
        if step == self._step or self._pid != os.getpid():
            return
        if self._profiler is not None:
            self._profiler._core.cancel()
        self.stop()
        self._step, self._waiting = step, self._accepted
        self._begin_if_due()

    def step(self) -> None:
        if self._pid != os.getpid():
            return
        self._step += 1
        if self._profiler is not None:
            self._profiler.step()
            if self._step > self._last_step:
                self.stop()
        if time.monotonic() >= self._next_poll:
            self._poll(tolerated=(ValueError, TypeError))
        self._begin_if_due()

    def stop(self) -> None:
        profiler, self._profiler = self._profiler, None
        if profiler is not None:
            profiler.stop()


class DynamicProfilerMonitor(Callback):
    """Records the steps that `<cfg_path>/profiler_config.json` names, whenever that file changes.

    Give it to `Model.train` as a callback, or call `step()` after each step. The first step is number 1. The
    file is read between steps, at most every `poll_interval` seconds.
    """

    def __init__(
        self,
        cfg_path: str | os.PathLike[str],
        output_path: str | os.PathLike[str] = "./dyn_profile_data",
        poll_interval: float = 2,
    ) -> None:
        op = "DynamicProfilerMonitor"
        output = path_of(op, "output_path", output_path)
        self._has_begun = False
        self._watcher = _Watcher(
            path_of(op, "cfg_path", cfg_path),
            _requests.MINDSPORE_TEMPLATE,
            lambda source, values: _requests.mindspore_request(source, values, output),
            1,
            bounded(op, "poll_interval", poll_interval),
        )

    def step(self) -> None:
        """Ends a step and begins the next."""
        self._has_begun = True
        self._watcher.step()

    def on_train_begin(self, run_context: Any) -> None:
        if not self._has_begun:
            self._watcher.restart_step()

    def on_train_step_end(self, run_context: Any) -> None:
        self.step()

    def on_train_end(self, run_context: Any) -> None:
        self._watcher.stop()


class dynamic_profile:
    """torch_npu's form of the monitor. Its steps count from 0; `PROF_CONFIG_PATH` turns it on by itself."""

    _watcher: _Watcher | None = None
    _authority = 0  # Of who ends steps: the optimizer, `end_step` or `step`.

    @classmethod
    def init(cls, path: str | os.PathLike[str]) -> None:
        """Watches `<path>/profiler_config.json`, in place of any file that it watched before."""
        folder = path_of("dynamic_profile.init", "path", path)
        if cls._watcher is not None:
            cls._watcher.stop()
        cls._watcher = _Watcher(folder, _requests.TORCH_NPU_TEMPLATE, _requests.torch_npu_request, 0, 2)

    @classmethod
    def step(cls) -> None:
        """Ends a step and begins the next."""
        cls._step_by(2)

    @classmethod
    def _step_by(cls, authority: int) -> None:
        if cls._watcher is None:
            raise RuntimeError("dynamic_profile.step: call dynamic_profile.init(folder) first")
        # Only now is it known that what has ended steps so far does not count.
        if authority > cls._authority and cls._watcher._step > 0:
            cls._watcher.recount(1)
        elif authority >= cls._authority:
            cls._watcher.step()
        cls._authority = max(cls._authority, authority)
