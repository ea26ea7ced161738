"""MindSpore, from 2.6."""

from __future__ import annotations

import contextlib
import io
import json
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import mindspore

from .adapter import STEP_PREFIX, Adapter, find, save_vendor_folder
from .options import Options
from .window import Window


class _Calls(threading.local):
    is_inside = False
    optimizer: int | None = None


def _is_optimizer(callee: object) -> bool:
    return any(kind.__name__ == "Optimizer" for kind in type(callee).__mro__)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The profiler's progress, and its advice on schedules, are no part of the job's output."""

    def is_news(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith(("Profiler won't be using warmup", "Incorrect schedule"))

    logger = mindspore.log._get_logger()
    logger.addFilter(is_news)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.removeFilter(is_news)


def _add_steps(timeline: str, steps: list[tuple[int, int, int]]) -> None:
    """A CPU's timeline lacks the framework's lane, with its steps. Its times are the wall clock's."""
    lane = {"pid": 1, "tid": 0}
    events = [{"ph": "M", "name": "process_name", **lane, "args": {"name": "MindSpore"}}]
    for number, start_ns, end_ns in steps:
        start, length = (f"{ns // 1000}.{ns % 1000:03}" for ns in (start_ns, max(end_ns - start_ns, 0)))
        events.append({"ph": "X", "name": f"{STEP_PREFIX}{number}", **lane, "ts": start, "dur": length})
    with open(timeline, "r+b") as file:
        file.seek(-2, io.SEEK_END)
        if file.read() == b"}]":
            file.seek(-1, io.SEEK_END)
            file.write(b", " + json.dumps(events)[1:].encode())


class MindSpore(Adapter):
    title = "MindSpore"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._calls = _Calls()
        self._api = sys.modules.get("mindspore.graph.api") or sys.modules["mindspore.common.api"]
        self._profiler: Any = None
        self._is_on_cpu = False
        self._step: Any = None
        self._steps: list[tuple[int, int, int]] = []  # Each one's number, start and end.
        self._begun = (0, 0)

    def watch_steps(self, window: Window) -> None:
        def key_of_cell(cell: Any) -> int | None:
            return (
                id(cell)
                if not _is_optimizer(cell) and next(cell.get_parameters(), None) is not None
                else None
            )

        def key_of_function(executor: Any) -> str:
            return str(getattr(getattr(executor, "fn", None), "__qualname__", ""))

        window.patches.wrap(
            mindspore.nn.Cell, "__call__", lambda call: self._watch(call, key_of_cell, window)
        )
        for name in ("_JitExecutor", "_MindsporeFunctionExecutor"):
            if hasattr(self._api, name):
                executor = getattr(self._api, name)
                window.patches.wrap(
                    executor, "__call__", lambda call: self._watch(call, key_of_function, window)
                )
        # The compiler of bytecode takes over within this context, and Python makes no call of a cell.
        jit_context = getattr(self._api, "PIJitCaptureContext", None)
        window.patches.wrap(jit_context, "__enter__", lambda call: self._watch(call, key_of_function, window))

    def _watch(
        self, call: Callable[..., Any], key_of: Callable[[Any], Any], window: Window
    ) -> Callable[..., Any]:
        calls = self._calls

        def __call__(*args: Any, **kwargs: Any) -> Any:
            if _is_optimizer(args[0]):
                calls.optimizer = id(args[0])
            if calls.is_inside:
                return call(*args, **kwargs)
            key = key_of(args[0])
            if key is not None:
                window.model_runs(key)
            calls.is_inside = True
            try:
                result = call(*args, **kwargs)
            finally:
                calls.is_inside = False
            optimizer, calls.optimizer = calls.optimizer, None
            if optimizer is not None:
                window.updated(optimizer)
            return result

        return __call__

    def watch_other_profilers(self, window: Window) -> None:
        for name in ("profile", "Profiler"):
            window.patches.precede(getattr(mindspore.profiler, name), "__init__", window.give_way)
        if getattr(getattr(mindspore.profiler, "EnvProfiler", None), "profiler", None):  # MS_PROFILER_OPTIONS
            window.give_way()

    def is_ready(self) -> bool:
        return False  # The profiler would settle the device and the rank, which the script has yet to set.

    @_quiet()
    def start(self, folder: str, with_stack: bool) -> None:
        profiler, options = mindspore.profiler, self.options
        device = {"Ascend": ["NPU"], "GPU": ["GPU"]}.get(mindspore.get_context("device_target"), [])
        level = getattr(profiler.ProfilerLevel, "Level" + options.level, profiler.ProfilerLevel.Level0)
        self._is_on_cpu, self._steps = not device, []
        self.followed = () if self._is_on_cpu else ("record_shapes", "with_stack", "profile_memory")
        self._api._pynative_executor.sync()
        self._profiler = profiler.profile(
            activities=[getattr(profiler.ProfilerActivity, kind) for kind in ["CPU", *device]],
            on_trace_ready=profiler.tensorboard_trace_handler(folder),
            experimental_config=profiler._ExperimentalConfig(profiler_level=level),
            record_shapes=options.record_shapes,
            with_stack=with_stack,
            profile_memory=options.profile_memory,
            start_profile=False,
        )
        self._profiler.start()

    def begin_step(self, number: int) -> None:
        self._begun = (number, time.time_ns())
        if not self._is_on_cpu:
            self._step = sys.modules["mindspore.profiler.profiler"].RecordFunction(f"{STEP_PREFIX}{number}")
            self._step.start()

    def end_step(self) -> None:
        if self._step:
            self._step.stop()
            self._step = None
        else:
            # An NPU's kernels lead back to their launch, but a CPU's are known only by their time.
            self._api._pynative_executor.sync()
            self._steps.append((*self._begun, time.time_ns()))

    @_quiet()
    def stop(self) -> None:
        if self._step:
            self.end_step()
        self._profiler.stop()

    def save(self, folder: str, cut_step: int | None) -> tuple[str, str] | None:
        if self._steps:
            for timeline in find(folder, "*/ASCEND_PROFILER_OUTPUT/trace_view.json"):
                _add_steps(timeline, self._steps)
        return save_vendor_folder(folder, cut_step)


ADAPTER = MindSpore
