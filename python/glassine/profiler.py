"""What a program can tell `glassine record`."""

from ._core import end_step, is_recording

__all__ = ["end_step", "is_recording"]
