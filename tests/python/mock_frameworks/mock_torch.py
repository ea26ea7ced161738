"""As much of PyTorch and torch_npu as `glassine record` uses, on a machine with the device MOCK_DEVICE."""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

DEVICE = os.environ.get("MOCK_DEVICE", "")
state = SimpleNamespace(events=None, has_device=False, is_capturing=False, starts=[], fails_in=None)


def now():
    return time.monotonic_ns() / 1000


def emit(name, start, cat):
    if state.events is not None:
        lane = {"pid": 0 if cat == "kernel" else 9, "tid": 7}
        state.events.append({"ph": "X", "cat": cat, "name": name, **lane, "ts": start, "dur": now() - start})


def compute(name):
    emit(name, now(), "cpu_op")
    if state.has_device and state.events is not None and DEVICE.upper() in state.starts[-1]["activities"]:
        emit("gemm", now(), "kernel")


class record_function:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.start = now()

    def __exit__(self, *_):
        emit(self.name, self.start, "user_annotation")


class profile:
    def __init__(self, activities=("CPU",), on_trace_ready=None, **options):
        self.options, self.folder = {"activities": list(activities), **options}, on_trace_ready

    def fail_if_asked(self, place):
        assert not state.is_capturing
        if state.fails_in == place:
            raise RuntimeError(f"cannot {place}")

    def __enter__(self):
        self.fail_if_asked("start")
        assert state.events is None
        state.starts.append(self.options)
        state.events = []

    def __exit__(self, *_):
        self.events, state.events = state.events, None
        self.fail_if_asked("stop")
        if self.folder:
            self.events.append({"ph": "M", "name": "process_name", "pid": 9, "args": {"name": "Python"}})
            self.events.append(
                {"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "Ascend Hardware"}}
            )
            for event in self.events:
                event.setdefault("args", {"Task Type": "AI_CORE"})
            output = Path(self.folder, "host_1_20250101000000000_ascend_pt", "ASCEND_PROFILER_OUTPUT")
            output.mkdir(parents=True)
            (output / "trace_view.json").write_text(json.dumps(self.events))

    def export_chrome_trace(self, path):
        self.fail_if_asked("export")
        Path(path).write_text(json.dumps({"glassine_hook": 1, "traceEvents": self.events}))


class Module:
    _modules = ()

    def parameters(self):
        return iter([1])

    def __call__(self):
        state.has_device = bool(DEVICE)
        compute("aten::mm")


class Optimizer:
    @staticmethod
    def profile_hook_step(step):
        return step

    def __init__(self):
        self.step = self.profile_hook_step(lambda optimizer: None).__get__(self)


_C = SimpleNamespace()
get_num_threads = int
nn, optim = SimpleNamespace(Module=Module), SimpleNamespace(Optimizer=Optimizer)
version = SimpleNamespace(xpu=DEVICE)  # The one kind of build that needs no driver's file.
distributed = SimpleNamespace(is_available=bool)
profiler = SimpleNamespace(
    profile=profile, ProfilerActivity=SimpleNamespace(CPU="CPU", CUDA="CUDA", NPU="NPU")
)
autograd = SimpleNamespace(
    profiler=SimpleNamespace(profile=profile, record_function=record_function), _add_metadata_json=max
)
globals()[DEVICE] = SimpleNamespace(
    is_initialized=lambda: state.has_device, is_current_stream_capturing=lambda: state.is_capturing
)
if DEVICE == "npu":
    sys.modules["torch_npu"] = SimpleNamespace(
        profiler=SimpleNamespace(
            **vars(profiler),
            ProfilerLevel=SimpleNamespace(Level0=0, Level1=1),
            tensorboard_trace_handler=str,
            _ExperimentalConfig=dict,
        )
    )
