"""Captures that are asked for from outside the program, in JSON."""

import dataclasses
import json
import os
from typing import Any

from .. import _core
from .._errors import bad_argument, counted, instance, one_of
from ._handler import path_of
from ._options import Options

MOST_BYTES = 1 << 20

MINDSPORE_TEMPLATE = {
    "start_step": -1,
    "stop_step": -1,
    "profiler_level": "Level0",
    "activities": ["CPU", "NPU"],
    "export_type": ["text"],
    "analyse": False,
    "record_shapes": False,
    "profile_memory": False,
    "with_stack": False,
    "mstx": False,
    "host_sys": [],
}
TORCH_NPU_TEMPLATE = {
    "start_step": 0,
    "warmup": 0,
    "active": 1,
    "prof_dir": "./",
    "activities": ["CPU", "NPU"],
    "analyse": False,
    "record_shapes": False,
    "profile_memory": False,
    "with_stack": False,
    "experimental_config": {"profiler_level": "Level0", "export_type": ["text"], "mstx": False},
}


class UnreadableError(ValueError):
    """The text is no JSON object, as when a file is half written."""


def parse_object(source: str, text: str | bytes) -> dict[str, Any]:
    if len(text) > MOST_BYTES:
        raise UnreadableError(f"{source} is larger than {MOST_BYTES} bytes, and so holds more than options")
    try:
        values = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise UnreadableError(f"{source} holds no JSON object; write the options between {{ and }}")
    return values


@dataclasses.dataclass
class Request:
    """Steps are numbered as in the file. A `start` of None is the next step."""

    start: int | None
    warmup: int
    active: int
    folder: str
    options: Options
    analyse: bool
    in_background: bool


def mindspore_request(source: str, values: dict[str, Any], output_path: str) -> Request | None:
    """None if it asks for no capture."""
    start, stop = (counted(source, key, values.pop(key, -1), -1) for key in ("start_step", "stop_step"))
    mode = one_of(source, "analyse_mode", values.pop("analyse_mode", -1), -1, 0, 1)
    analyse = instance(source, "analyse", values.pop("analyse", False), bool) or mode >= 0
    # The default is what MindSpore writes into every file, and there it leaves `output_path` in force.
    folder = values.pop("prof_path", "./")
    folder = output_path if folder == "./" else path_of(source, "prof_path", folder)
    options = Options.from_names(source, values)
    if -1 in (start, stop):
        return None
    if not 1 <= start <= stop <= 2**60:
        raise bad_argument(source, "start_step", start, f"1 to stop_step ({stop}), or -1 for no capture")
    folder = os.path.join(folder, f"rank{_core.rank_and_world_size()[0]}_start{start}_stop{stop}")
    return Request(start, 0, stop - start + 1, folder, options, analyse, mode == 1)


def torch_npu_request(source: str, values: dict[str, Any]) -> Request | None:
    """None if it asks for no capture of this rank."""
    start = counted(source, "start_step", values.pop("start_step", 0), -1)
    warmup = counted(source, "warmup", values.pop("warmup", 0), 0)
    active = counted(source, "active", values.pop("active", 1))
    analyse, in_background, is_rank = (
        instance(source, key, values.pop(key, False), bool) for key in ("analyse", "async_mode", "is_rank")
    )
    ranks = [
        counted(source, "rank_list", rank, 0)
        for rank in instance(source, "rank_list", values.pop("rank_list", []), list)
    ]
    folder = path_of(source, "prof_dir", values.pop("prof_dir", "./"))
    experimental = instance(source, "experimental_config", values.pop("experimental_config", {}), dict)
    options = Options.from_names(source, values | experimental)
    if start == 0 or (is_rank and _core.rank_and_world_size()[0] not in ranks):
        return None
    return Request(None if start == -1 else start, warmup, active, folder, options, analyse, in_background)
