"""Warnings that point at the program's own line."""

import functools
import sys
import warnings
from types import FrameType

from .._attribution import PACKAGE_PREFIX


class ProfilerWarning(UserWarning):
    """Something could not be recorded or analysed. The program goes on."""


def warn(message: str, category: type[Warning] = ProfilerWarning) -> None:
    level = 1
    frame: FrameType = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE_PREFIX):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


@functools.cache
def warn_once(message: str) -> None:
    warn(message)
