"""The process-wide settings that MindSpore's scripts begin with."""

import gc
import os
from typing import Any

from . import _core
from ._compiler import Compiler, JitConfig, Settings
from ._errors import bad_argument, counted, instance, one_of
from ._parallel import (
    ParallelMode,
    get_auto_parallel_context,
    reset_auto_parallel_context,
    set_auto_parallel_context,
)
from ._tuning import notice
from .nn._cell import Cell

GRAPH_MODE = 0
PYNATIVE_MODE = 1
STRICT, COMPATIBLE, LAX = 0, 1, 2

_settings: dict[str, Any] = {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "device_id": 0,
    "deterministic": "ON",
    "jit_config": {},
    "save_graphs": False,
    "save_graphs_path": ".",
    "pynative_synchronize": False,
}
_CHOICES = {
    "mode": (0, 1),
    "device_target": ("CPU", "GPU", "Ascend"),
    "deterministic": ("ON", "OFF"),
    "save_graphs": (False, True, 2, 3),
    "pynative_synchronize": (False, True),
}
# For accelerators, and for a compiler that parses the source. None of them changes a result.
_TUNING = (
    *("max_device_memory", "variable_memory_max_size", "mempool_block_size", "memory_optimize_level"),
    *("ascend_config", "gpu_config", "enable_graph_kernel", "graph_kernel_flags", "enable_reduce_precision"),
    *("jit_syntax_level", "max_call_depth", "enable_compile_cache", "reserve_class_name_in_scope"),
)
# Each with the values that hold here anyway.
_FIXED = {
    "enable_auto_mixed_precision": (False,),
}


def set_context(**kwargs: Any) -> None:
    """Sets `mode`, `device_target`, `device_id`, `deterministic`, `runtime_num_threads`, or how to compile.

    In `GRAPH_MODE`, every outermost call of a cell is compiled. `jit_config` holds the arguments of a
    `JitConfig` for all compiled functions, and with `save_graphs` their `dump_path` is `save_graphs_path`.
    `pynative_synchronize` switches `runtime.launch_blocking` on or off.

    A script that asks for Ascend or a GPU, or tunes one or MindSpore's compiler, runs on the CPU, with one
    notice. Results are deterministic either way.
    """
    for name, value in kwargs.items():
        one_of("set_context", "kwargs", name, *_settings, "runtime_num_threads", *_FIXED, *_TUNING)
        if name == "device_id":
            counted("set_context", name, value, 0)
        elif name == "runtime_num_threads":
            counted("set_context", name, value)
        elif name in _FIXED:
            one_of("set_context", name, value, *_FIXED[name])
        elif name in _CHOICES:
            one_of("set_context", name, value, *_CHOICES[name])
        elif name == "jit_config":
            for key in instance("set_context", name, value, dict):
                one_of("set_context", name, key, *JitConfig().jit_config_dict)
            JitConfig(**value)
        elif name == "save_graphs_path" and not isinstance(value, str | os.PathLike):
            raise bad_argument("set_context", name, value, "the path of a folder", TypeError)
    for name, value in kwargs.items():
        if name in _TUNING or (name == "device_target" and value != "CPU"):
            notice(f"{name}={value!r}")
        elif name == "runtime_num_threads":
            _core.set_num_threads(value)
        elif name in _settings:
            _settings[name] = value
    if "pynative_synchronize" in kwargs:
        _core.launch_blocking(bool(kwargs["pynative_synchronize"]))
    Cell._is_compiled = Cell._has_extras = _settings["mode"] == GRAPH_MODE
    dump_path = os.path.abspath(_settings["save_graphs_path"]) if _settings["save_graphs"] else ""
    Compiler.context = JitConfig(**_settings["jit_config"])._applied_to(
        Settings(level="O1", dump_path=dump_path)
    )


def get_context(attr_key: str) -> Any:
    """One of the settings of `set_context`. The device's target is always 'CPU'."""
    if attr_key == "runtime_num_threads":
        return _core.get_num_threads()
    if attr_key not in _settings:
        raise bad_argument("get_context", "attr_key", attr_key, f"one of {', '.join(_settings)}")
    return _settings[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Names the device: 'CPU', or 'GPU' or 'Ascend', which run on the CPU too, with one notice."""
    one_of("set_device", "device_target", device_target, "CPU", "GPU", "Ascend")
    if device_id is not None:
        _settings["device_id"] = counted("set_device", "device_id", device_id, 0)
    if device_target != "CPU":
        notice(f"device_target={device_target!r}")


def set_deterministic(deterministic: bool) -> None:
    """The setting `deterministic`. Results are so either way."""
    set_context(
        deterministic="ON" if instance("set_deterministic", "deterministic", deterministic, bool) else "OFF"
    )


def ms_memory_recycle() -> None:
    """Collects garbage, and hands the memory that no tensor uses back to the system."""
    gc.collect()
    _core.empty_cache()


__all__ = [
    "COMPATIBLE",
    "GRAPH_MODE",
    "LAX",
    "PYNATIVE_MODE",
    "STRICT",
    "ParallelMode",
    "get_auto_parallel_context",
    "get_context",
    "ms_memory_recycle",
    "reset_auto_parallel_context",
    "set_auto_parallel_context",
    "set_context",
    "set_deterministic",
    "set_device",
]
