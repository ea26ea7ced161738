"""Reads any profiler's traces, and tells `glassine record` where steps end."""

from .._core import end_step, is_recording
from .._traces import Profile, Table, TraceWarning, load

__all__ = ["Profile", "Table", "TraceWarning", "end_step", "is_recording", "load"]
