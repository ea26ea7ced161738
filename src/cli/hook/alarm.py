"""Calls a function on the main thread after a time, without taking any of the job's signals."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any


class Alarm:
    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._timer: threading.Timer | None = None
        self._callback: Any = None  # Kept, since the interpreter holds only its address.

    def set(self, seconds: float) -> None:
        self.cancel()
        try:
            import ctypes
        except ImportError:
            return  # Times are then checked only when a model is called.

        def ring(_: object) -> int:
            self._ring()
            return 0

        if self._callback is None:
            self._callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(ring)
        self._timer = threading.Timer(
            min(seconds, threading.TIMEOUT_MAX), ctypes.pythonapi.Py_AddPendingCall, (self._callback, None)
        )
        self._timer.name, self._timer.daemon = "glassine-alarm", True
        self._timer.start()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


def interrupts_delicate_code() -> bool:
    """Whether this thread may hold a lock, or have a module half made, that a profiler needs."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(
            ("threading", "logging", "jax._src.xla_bridge", "torch.cuda", "torch._dynamo.c")
        ):
            return True
        if frame.f_code.co_name == "<module>" and module.startswith(("torch", "jax", "mindspore")):
            return True
        frame = frame.f_back
    return False
