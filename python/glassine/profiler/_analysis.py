"""From what the profiler recorded to tables and timelines."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Iterable

from .._traces import TraceWarning, encode_path, open_run
from ._notices import warn

_ExportType = str | enum.Enum


def _type_name(choice: _ExportType) -> str:
    name = choice.name if isinstance(choice, enum.Enum) else choice
    if not isinstance(name, str):
        raise TypeError(f"analyse: argument 'export_type': got {choice!r}, wanted 'text' or 'db'")
    return name.lower()


def _type_names(export_type: _ExportType | Iterable[_ExportType] | None) -> list[str]:
    if export_type is None:
        return []
    if isinstance(export_type, (str, enum.Enum)) or not isinstance(export_type, Iterable):
        return _type_name(export_type).split(",")
    names = [_type_name(choice) for choice in export_type]
    if not names:
        raise ValueError("analyse: argument 'export_type': got none, wanted 'text', 'db' or both")
    return names


def _counting_number(argument: str, number: int, most: int) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise TypeError(f"analyse: argument '{argument}': got {number!r}, wanted a whole number")
    if not 1 <= operator.index(number) <= most:
        raise ValueError(f"analyse: argument '{argument}': got {number}, wanted 1 to {most}")
    return operator.index(number)


def checked_steps(step_list: Iterable[int] | None) -> list[int]:
    if step_list is None:
        return []
    if not isinstance(step_list, Iterable):
        raise TypeError(f"analyse: argument 'step_list': got {step_list!r}, wanted a list of steps")
    steps = [_counting_number("step_list", step, 2**31 - 1) for step in step_list]
    if not steps:
        raise ValueError("analyse: argument 'step_list': got none, wanted at least one, or None for all")
    return steps


def analyse(
    profiler_path: str | os.PathLike[str],
    max_process_number: int | None = None,
    pretty: bool = False,
    step_list: Iterable[int] | None = None,
    data_simplification: bool | None = None,
    export_type: _ExportType | Iterable[_ExportType] | None = None,
) -> list[str]:
    """Writes the tables of each rank's folder at or below `profiler_path`, and returns where they are.

    It replaces earlier tables. `max_process_number` folders are analysed at once, by default as many as
    half the CPUs. In `step_list`, 1 is the first step that was recorded. `data_simplification` and
    `export_type` ("text", "db" or both) are by default those that the profiler was given.
    """
    from .. import _profiler

    for name, switch in (("pretty", pretty), ("data_simplification", data_simplification)):
        if not isinstance(switch, bool) and (switch is not None or name == "pretty"):
            raise TypeError(f"analyse: argument '{name}': got {switch!r}, wanted True or False")
    folders, messages = _profiler.analyse(
        encode_path("analyse", "profiler_path", profiler_path),
        _type_names(export_type),
        data_simplification,
        checked_steps(step_list),
        pretty,
        0 if max_process_number is None else _counting_number("max_process_number", max_process_number, 4096),
    )
    for message in messages:
        warn(message, TraceWarning)
    return [os.fsdecode(folder) for folder in folders]


def export_chrome_trace(folder: str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """Writes the timeline of the run in `folder` for Perfetto, with gzip if `path` ends in ".gz"."""
    target = encode_path("export_chrome_trace", "path", path)
    open_run(encode_path("export_chrome_trace", "folder", folder)).write_timeline(target)
