"""Records a program's steps, and reads any profiler's traces."""

from .._core import end_step, is_recording
from .._traces import Profile, Table, TraceWarning, load
from ._analysis import analyse
from ._choices import (
    AiCMetrics,
    AicoreMetrics,
    ExportType,
    HostSystem,
    ProfilerAction,
    ProfilerActivity,
    ProfilerLevel,
)
from ._diagnosis import Comparison, Diagnosis, Digest, compare, diagnose, digest
from ._dynamic import DynamicProfilerMonitor, dynamic_profile
from ._handler import tensorboard_trace_handler
from ._markers import mstx, record_function
from ._notices import ProfilerWarning
from ._options import _ExperimentalConfig
from ._profile import Profiler, profile
from ._schedule import schedule

__all__ = [
    "AiCMetrics",
    "AicoreMetrics",
    "Comparison",
    "Diagnosis",
    "Digest",
    "DynamicProfilerMonitor",
    "ExportType",
    "HostSystem",
    "Profile",
    "Profiler",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "ProfilerWarning",
    "Table",
    "TraceWarning",
    "_ExperimentalConfig",
    "analyse",
    "compare",
    "diagnose",
    "digest",
    "dynamic_profile",
    "end_step",
    "is_recording",
    "load",
    "mstx",
    "profile",
    "record_function",
    "schedule",
    "tensorboard_trace_handler",
]
