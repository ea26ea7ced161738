"""A run's operators summed by name, under the names of PyTorch's `key_averages`."""

from __future__ import annotations

import dataclasses
import operator
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from .._traces import encode_path, open_run

_SUMS = (
    "count",
    "self_cpu_time_total",
    "cpu_time_total",
    "self_device_time_total",
    "device_time_total",
    "self_cpu_memory_usage",
    "cpu_memory_usage",
    "self_device_memory_usage",
    "device_memory_usage",
    "flops",
)
_SORT_KEYS = (*_SUMS, "cpu_time", "device_time")


def _neutral(name: str) -> str:
    return re.sub(r"(?<![a-z])(cuda|npu|xpu)_", "device_", name)


@dataclasses.dataclass
class FunctionEventAvg:
    """The calls of one operator. Times are microseconds, and memory is bytes allocated less bytes released.

    Device time is that of kernels. A self figure leaves out the calls and the kernels inside.
    """

    key: str
    count: int = 0
    self_cpu_time_total: float = 0.0
    cpu_time_total: float = 0.0
    self_device_time_total: float = 0.0
    device_time_total: float = 0.0
    self_cpu_memory_usage: int = 0
    cpu_memory_usage: int = 0
    self_device_memory_usage: int = 0
    device_memory_usage: int = 0
    flops: int = 0
    input_shapes: list[list[int]] = dataclasses.field(default_factory=list)
    stack: list[str] = dataclasses.field(default_factory=list)

    @property
    def cpu_time(self) -> float:
        """The mean of a call."""
        return self.cpu_time_total / self.count if self.count else 0.0

    @property
    def device_time(self) -> float:
        """The mean of a call."""
        return self.device_time_total / self.count if self.count else 0.0

    def __getattr__(self, name: str) -> float:
        """`cuda_time_total` and its kin are the device's."""
        if _neutral(name) == name or _neutral(name) not in _SORT_KEYS:
            raise AttributeError(f"a FunctionEventAvg has no attribute {name!r}")
        figure: float = getattr(self, _neutral(name))
        return figure


def _time(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{microseconds / size:.3f}{unit}"
    return f"{microseconds:.3f}us"


def _memory(count: float) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if abs(count) >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count} B"


def _share_of(whole: float) -> Callable[[float], str]:
    return lambda part: f"{100 * part / whole:.2f}%" if whole > 0 else "0.00%"


def _fit(text: str, width: int | None, keeps_end: bool = False) -> str:
    """On one line, and safe for a terminal."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    if width is None or len(text) <= width:
        return text
    kept = max(width - 3, 1)
    return "..." + text[-kept:] if keeps_end else text[:kept] + "..."


class EventList(list[FunctionEventAvg]):
    """What `key_averages` returns. Printing it gives its table."""

    @property
    def self_cpu_time_total(self) -> float:
        return sum(row.self_cpu_time_total for row in self)

    def total_average(self) -> FunctionEventAvg:
        """The sums of all rows. Only the self figures count nothing twice."""
        sums: dict[str, Any] = {name: sum(getattr(row, name) for row in self) for name in _SUMS}
        return FunctionEventAvg("Total", **sums)

    def _figures(self, total: FunctionEventAvg) -> list[tuple[str, str, Callable[[float], str]]]:
        """The header, attribute and spelling of each column that has something to show."""
        host_share = _share_of(total.self_cpu_time_total + total.self_device_time_total)
        columns = [
            ("Self CPU %", "self_cpu_time_total", _share_of(total.self_cpu_time_total)),
            ("Self CPU", "self_cpu_time_total", _time),
            ("CPU total %", "cpu_time_total", host_share),
            ("CPU total", "cpu_time_total", _time),
            ("CPU time avg", "cpu_time", _time),
        ]
        if total.self_device_time_total > 0:
            columns += [
                ("Self Device", "self_device_time_total", _time),
                ("Self Device %", "self_device_time_total", _share_of(total.self_device_time_total)),
                ("Device total", "device_time_total", _time),
                ("Device time avg", "device_time", _time),
            ]
        for label, name in (("CPU Mem", "cpu_memory_usage"), ("Device Mem", "device_memory_usage")):
            if any(getattr(row, f"self_{name}") for row in self):
                columns += [(label, name, _memory), (f"Self {label}", f"self_{name}", _memory)]
        return [*columns, ("# of Calls", "count", str)]

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
    ) -> str:
        """The rows as text, largest `sort_by` first. A negative `row_limit` shows all."""
        rows: list[FunctionEventAvg] = list(self)
        if sort_by is not None:
            if _neutral(sort_by) not in _SORT_KEYS:
                raise ValueError(
                    f"table: argument 'sort_by': got {sort_by!r}, wanted one of {', '.join(_SORT_KEYS)}"
                )
            rows.sort(key=operator.attrgetter(_neutral(sort_by)), reverse=True)
        total = self.total_average()
        figures = self._figures(total)
        has_shapes, has_stacks = any(row.input_shapes for row in self), any(row.stack for row in self)
        headers = ["Name", *(title for title, _, _ in figures)]
        lines = [headers + ["Input Shapes"] * has_shapes + ["Source Location"] * has_stacks]
        for row in rows if row_limit < 0 else rows[:row_limit]:
            cells = [_fit(row.key, max_name_column_width)]
            cells += [spell(getattr(row, name)) for _, name, spell in figures]
            cells += [_fit(str(row.input_shapes), max_shapes_column_width)] * has_shapes
            frames = [_fit(frame, max_src_column_width, keeps_end=True) for frame in row.stack] or [""]
            lines.append(cells + frames[:1] * has_stacks)
            lines += [[""] * len(cells) + [frame] for frame in frames[1:]]
        text = [header] if header is not None else []
        text += _ruled(lines, numbers=range(1, len(headers)))
        text.append(f"Self CPU time total: {_time(total.self_cpu_time_total)}")
        if total.self_device_time_total > 0:
            text.append(f"Self Device time total: {_time(total.self_device_time_total)}")
        return "\n".join(text) + "\n"

    def __str__(self) -> str:
        return self.table()


def _ruled(lines: list[list[str]], numbers: range) -> Iterable[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * width for width in widths]
    for cells in (rule, lines[0], rule, *lines[1:], rule):
        yield "  ".join(
            cell.rjust(width) if index in numbers else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ).rstrip()


def _shapes(text: str) -> list[list[int]]:
    return [[int(size) for size in re.findall(r"-?\d+", shape)] for shape in text.split(";")] if text else []


def key_averages(
    folder: str | os.PathLike[str], group_by_input_shape: bool = False, group_by_stack_n: int = 0
) -> EventList:
    """Sums the calls of the run in `folder` by name, and by input shapes or so many frames if asked."""
    if not 0 <= operator.index(group_by_stack_n) < 2**31:
        raise ValueError(
            f"key_averages: argument 'group_by_stack_n': got {group_by_stack_n}, wanted 0 or more"
        )
    run = open_run(encode_path("key_averages", "folder", folder))
    rows = EventList()
    for key, shapes, stack, count, *figures in run.averages(
        bool(group_by_input_shape), int(group_by_stack_n)
    ):
        sums = [count, *(ns / 1000 for ns in figures[:4]), *figures[4:]]
        frames = [frame.strip() for frame in stack.split(";") if frame.strip()]
        named = dict(zip(_SUMS, sums, strict=True))
        rows.append(FunctionEventAvg(key, **named, input_shapes=_shapes(shapes), stack=frames))
    return rows
