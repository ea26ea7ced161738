"""Profiles a program that does not ask for it, as the environment says."""

import os

from .. import _core
from .._errors import instance
from ._dynamic import dynamic_profile
from ._handler import path_of, tensorboard_trace_handler
from ._options import Options
from ._profile import BaseProfiler
from ._requests import parse_object

_OPTIONS = "MS_PROFILER_OPTIONS"


def start_from_environment() -> None:
    if text := os.environ.get(_OPTIONS, "").strip():
        values = parse_object(_OPTIONS, text)
        starts = instance(_OPTIONS, "start", values.pop("start", False), bool)
        output = values.pop("output_path", None)
        handler = tensorboard_trace_handler(
            None if output is None else path_of(_OPTIONS, "output_path", output)
        )
        options = Options.from_names(_OPTIONS, values)
        if starts:
            BaseProfiler(_OPTIONS, options, on_trace_ready=handler).__enter__()  # It is stopped at exit.
    if folder := os.environ.get("PROF_CONFIG_PATH"):
        dynamic_profile.init(folder)
        _core.set_step_listener(lambda by_program: dynamic_profile._step_by(int(by_program)))
