"""PyTorch: Kineto, or torch_npu's profiler on Ascend."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .adapter import STEP_PREFIX, Adapter, Patches, finish_timeline, save_vendor_folder
from .options import Options
from .window import Window

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/davinci_manager")


def _device_in_use() -> str | None:
    for name in ("npu", "cuda", "xpu"):
        if getattr(getattr(torch, name, None), "is_initialized", bool)():
            return name
    return None


def _may_use_a_device() -> bool:
    is_built_for_one = any(getattr(torch.version, name, None) for name in ("cuda", "hip"))
    has_driver = any(map(os.path.exists, _DEVICE_FILES))
    return bool(getattr(torch.version, "xpu", None)) or (
        has_driver and (is_built_for_one or hasattr(torch, "npu"))
    )


@contextlib.contextmanager
def _quiet_kineto() -> Iterator[None]:
    """It logs each start and stop. With a device its log stays, for it tells why kernels are missing."""
    is_ours = "KINETO_LOG_LEVEL" not in os.environ and not _may_use_a_device()
    if is_ours:
        os.environ["KINETO_LOG_LEVEL"] = "6"
    try:
        yield
    finally:
        if is_ours:
            del os.environ["KINETO_LOG_LEVEL"]


_is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", bool)


def _is_tracing() -> bool:
    """Our marks would become part of the graph."""
    keys = getattr(torch._C, "_TorchDispatchModeKey", None)
    has_mode = keys is not None and any(map(torch._C._get_dispatch_mode, (keys.PROXY, keys.FAKE)))
    return has_mode or bool(getattr(torch._C, "_get_tracing_state", bool)())


def _is_model(module: Any) -> bool:
    """Transforms and losses are modules too, but have no parameters."""
    try:
        return next(module.parameters(), None) is not None
    except Exception:
        return False  # The script has given that name to something else.


def _describe_cpus() -> str:
    """For telling whether the ranks of a machine have more threads than CPUs."""
    cpus = sorted(os.sched_getaffinity(0))
    return json.dumps(
        {"threads": torch.get_num_threads(), "cpus": len(cpus), "cpu_set": ",".join(map(str, cpus))}
    )


class _Collections:
    """Puts the garbage collector's pauses among the operators."""

    def __init__(self) -> None:
        self._range: Any = None

    def __call__(self, phase: str, details: dict[str, int]) -> None:
        # The youngest generation is too quick to matter. This range, unlike record_function, calls no
        # operator, so no tracer sees it.
        if phase == "start" and details["generation"] > 0:
            self._range = torch._C._profiler._RecordFunctionFast("Python GC")
            self._range.__enter__()
        elif self._range is not None:
            ended, self._range = self._range, None
            ended.__exit__(None, None, None)


class _Depth(threading.local):
    modules = 0
    optimizers = 0


class PyTorch(Adapter):
    title = "PyTorch"
    followed = ("record_shapes", "with_stack", "profile_memory")
    is_bound_to_thread = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._call_patches = Patches()
        self._depth = _Depth()
        self._has_optimizer = self._has_module = False
        self._device: str | None = None
        self._profiler: Any = None
        self._step: Any = None
        self._collections = _Collections()

    def watch_steps(self, window: Window) -> None:
        self._call_patches = window.patches.subset()
        self._call_patches.wrap(torch.nn.Module, "__call__", lambda call: self._watch_calls(call, window))
        self._call_patches.wrap(
            torch.autograd, "_engine_run_backward", lambda run: self._watch_backward(run, window)
        )
        window.patches.wrap(torch, "compile", lambda compile: self._watch_compiler(compile, window))
        # Around PyTorch's own wrapper, where its public hooks would end a step inside the optimizer's range.
        wrap_step = torch.optim.Optimizer.profile_hook_step
        torch.optim.Optimizer.profile_hook_step = staticmethod(
            lambda step: self._watch_optimizer(wrap_step(step), window)
        )

    def _watch_calls(self, call: Callable[..., Any], window: Window) -> Callable[..., Any]:
        depth = self._depth

        def __call__(*args: Any, **kwargs: Any) -> Any:
            if _is_compiling() or depth.modules:
                return call(*args, **kwargs)
            if not window.counts_calls:
                if self._has_module:
                    self._call_patches.undo()
            elif _is_model(args[0]) and self.is_interruptible():
                self._has_module = True
                window.model_runs(None if self._has_optimizer else id(args[0]))
            depth.modules = 1
            try:
                return call(*args, **kwargs)
            finally:
                depth.modules = 0

        return __call__

    def _watch_backward(self, run: Callable[..., Any], window: Window) -> Callable[..., Any]:
        def backward(*args: Any, **kwargs: Any) -> Any:
            if _is_compiling() or self._depth.modules or self._has_module or not self.is_interruptible():
                return run(*args, **kwargs)
            window.model_runs()
            gradients = run(*args, **kwargs)
            if not self._has_optimizer:
                window.updated("backward")
            return gradients

        return backward

    def _watch_compiler(self, compile: Callable[..., Any], window: Window) -> Callable[..., Any]:
        """The compiler would trace our wrappers, so only the calls that lead into it stay watched."""

        def watched(*args: Any, **kwargs: Any) -> Any:
            compiled = compile(*args, **kwargs)
            self._call_patches.undo()
            if window.counts_calls and "torch._dynamo" in sys.modules:
                self._call_patches.wrap(
                    torch._dynamo.OptimizedModule, "__call__", lambda call: self._watch_calls(call, window)
                )
            return compiled

        return watched

    def _watch_optimizer(self, step: Callable[..., Any], window: Window) -> Callable[..., Any]:
        self._has_optimizer = True
        depth = self._depth

        def enter() -> None:
            depth.optimizers += 1

        def leave(optimizer: object) -> None:
            depth.optimizers -= 1
            if depth.optimizers == 0 and self.is_interruptible():
                self._call_patches.undo()
                window.updated(id(optimizer))

        uncompiled = getattr(torch, "_disable_dynamo", lambda function: function)
        before, after = uncompiled(enter), uncompiled(leave)

        def watched(*args: Any, **kwargs: Any) -> Any:
            if window.is_over:
                return step(*args, **kwargs)
            before()
            try:
                return step(*args, **kwargs)
            finally:
                after(args[0])

        # As if it were PyTorch's wrapper, which some libraries take off.
        watched.__dict__.update(step.__dict__)
        watched.__name__, watched.__qualname__, watched.__doc__ = (
            step.__name__,
            step.__qualname__,
            step.__doc__,
        )
        return watched

    def watch_other_profilers(self, window: Window) -> None:
        npu_profiler = getattr(sys.modules.get("torch_npu"), "profiler", None)
        for owner, name in (
            (torch.profiler.profile, "__init__"),  # Before its first mark of a step.
            (torch.autograd.profiler, "_prepare_profiler"),
            (torch.autograd.profiler, "_enable_profiler"),
            (getattr(torch.autograd, "profiler_legacy", None), "_enable_profiler_legacy"),
            (getattr(npu_profiler, "profile", None), "__init__"),
        ):
            if owner is not None:
                window.patches.precede(owner, name, window.give_way)

    def is_ready(self) -> bool:
        # Kineto would start the driver, after which a script can neither choose its devices nor fork.
        return _device_in_use() is not None or not _may_use_a_device()

    def is_interruptible(self) -> bool:
        is_in_backward = getattr(torch._C, "_current_graph_task_id", lambda: -1)() != -1
        device = getattr(torch, _device_in_use() or "", None)
        is_capturing = getattr(device, "is_current_stream_capturing", bool)()
        return not (is_in_backward or is_capturing or _is_compiling() or _is_tracing())

    def start(self, folder: str, with_stack: bool) -> None:
        self._device = _device_in_use()
        options = self.options
        contents = {
            "record_shapes": options.record_shapes,
            "with_stack": with_stack,
            "profile_memory": options.profile_memory,
        }
        if self._device == "npu":
            npu = sys.modules["torch_npu"].profiler
            level = getattr(npu.ProfilerLevel, "Level" + options.level, npu.ProfilerLevel.Level0)
            self._profiler = npu.profile(
                activities=[npu.ProfilerActivity.CPU, npu.ProfilerActivity.NPU],
                on_trace_ready=npu.tensorboard_trace_handler(folder),
                experimental_config=npu._ExperimentalConfig(profiler_level=level),
                **contents,
            )
        elif self._device or "torch._inductor.config" in sys.modules:
            kinds = ["CPU", self._device.upper()] if self._device else ["CPU"]
            activities = [getattr(torch.profiler.ProfilerActivity, kind) for kind in kinds]
            self._profiler = torch.profiler.profile(activities=activities, **contents)
        else:
            # The other would import the compiler, which takes a second and reads its settings too early.
            self._profiler = torch.autograd.profiler.profile(use_kineto=True, **contents)
        # The tracer of stacks knows modules by the code that it first finds in Module.__call__.
        with self._call_patches.lifted(), _quiet_kineto():
            self._profiler.__enter__()
        if self._device != "npu":
            torch.autograd._add_metadata_json("glassine_hook", "1")  # The version of how steps are marked.
            torch.autograd._add_metadata_json("glassine_cpus", _describe_cpus())
            if hasattr(getattr(torch._C, "_profiler", None), "_RecordFunctionFast"):
                gc.callbacks.append(self._collections)

    def begin_step(self, number: int) -> None:
        self._step = torch.autograd.profiler.record_function(f"{STEP_PREFIX}{number}")
        self._step.__enter__()

    def end_step(self) -> None:
        step, self._step = self._step, None
        step.__exit__(None, None, None)

    def stop(self) -> None:
        try:
            if self._collections in gc.callbacks:
                gc.callbacks.remove(self._collections)
            if self._step:
                self.end_step()
            # PyTorch would end a range that outlives this profiler in the next one's freed memory. Ending it
            # twice does nothing.
            range_type = torch.autograd.profiler.record_function
            for referrer in gc.get_referrers(range_type):
                if type(referrer) is range_type and getattr(referrer, "record", None) is not None:
                    referrer.__exit__(None, None, None)
        finally:
            self._profiler.__exit__(None, None, None)  # One that is left running crashes the process's exit.

    def save(self, folder: str, cut_step: int | None) -> tuple[str, str] | None:
        profiler, self._profiler = self._profiler, None
        if self._device == "npu":
            return save_vendor_folder(folder, cut_step)
        path = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(path)
        if not os.path.exists(path):  # Kineto raises nothing.
            raise OSError(f"its profiler could not write {path}; check that the disk has room")
        return (path, ".pt.trace.json") if finish_timeline(path, cut_step, b'"cpu_op"') else None

    def mute(self) -> None:
        torch.autograd._enable_record_function(False)

    def rank(self) -> int | None:
        distributed = torch.distributed
        return (
            int(distributed.get_rank())
            if distributed.is_available() and distributed.is_initialized()
            else None
        )


ADAPTER = PyTorch
