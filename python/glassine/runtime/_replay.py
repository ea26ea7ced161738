"""Reads the block tracker's file, to allocate as its job did."""

import codecs
import csv
import io
import os
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal

from .. import _core
from .._errors import bad_argument

_COLUMNS = {"start_time_stamp": 0, "end_time_stamp": 1, "size": 5, "actual_peak_memory": 6}
_LEAST_FIELDS = 11
_NEVER = 2**63 - 1


def _whole_number(text: str) -> int:
    """0 for what is none. A spreadsheet writes large ones with an exponent."""
    if not re.fullmatch(r"[0-9]{1,19}([.,]0{0,2}|([.,][0-9]{1,19})?[eE]\+?[0-9]{1,2})?", text):
        return 0
    number = Decimal(text.replace(",", "."))
    return min(int(number), _NEVER) if number == int(number) else 0


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The lines after the header, with their numbers."""
    with open(path, "rb") as file:
        data = file.read()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = re.sub(r"\Asep=.[\r\n]+", "", data.decode("utf-16" if is_wide else "utf-8-sig", "replace"))
    separator = re.search("[,;\t|]", text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator[0] if separator else ",", strict=True
    )
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(
            f"memory_replay: {path}, line {reader.line_num}: {error}; track the job again"
        ) from None


def memory_replay(file_path: str | os.PathLike[str]) -> None:
    """Allocates and frees the blocks of a `memory_block.csv` in order, without touching their memory.

    Afterwards `max_memory_reserved` tells what that job needs under the present `set_memory`. It warns if the
    peak of the blocks differs from the file's.
    """
    if not isinstance(file_path, str | os.PathLike):
        raise bad_argument("memory_replay", "file_path", file_path, "a path", TypeError)
    path = os.fspath(file_path)

    def bad_line(line: int, problem: str) -> ValueError:
        return ValueError(
            f"memory_replay: {path}, line {line}: {problem}; give the tracker's memory_block.csv"
        )

    rows = _rows(path)
    line, header = next(rows, (1, []))
    if len(header) < _LEAST_FIELDS or _whole_number(header[0]):
        raise bad_line(line, f"wanted a header of {_LEAST_FIELDS} fields or more")
    places = {name: header.index(name) if name in header else place for name, place in _COLUMNS.items()}
    blocks: list[tuple[int, int, int]] = []
    recorded = []
    for line, cells in rows:
        if len(cells) < max(_LEAST_FIELDS, max(places.values()) + 1):
            raise bad_line(line, f"got {len(cells)} fields, wanted {len(header)}")
        numbers = {name: _whole_number(cells[place]) for name, place in places.items()}
        for name in (name for name, number in numbers.items() if number == 0):
            raise bad_line(line, f"{name} is {cells[places[name]][:40]!r}, and no whole number above 0")
        start, end, size, peak = numbers.values()
        if blocks and start < blocks[-1][0]:
            raise bad_line(line, f"start_time_stamp goes back from {blocks[-1][0]} to {start}")
        blocks.append((start, end, size))
        recorded.append((line, peak))
    replayed = _core.memory_replay(blocks)
    differing = [(*row, peak) for row, peak in zip(recorded, replayed, strict=True) if row[1] != peak]
    if differing:
        line, wanted, got = differing[0]
        warnings.warn(
            f"memory_replay: the peak differs from actual_peak_memory in {len(differing)} of {len(blocks)} "
            f"rows, first at line {line}: {got} bytes here, {wanted} in the file.",
            stacklevel=2,
        )
