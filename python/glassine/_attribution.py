"""What only Python can tell a profile: the names of cells, and when garbage is collected."""

import gc
import os
import sys
import time
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import _core

PACKAGE_PREFIX = os.path.dirname(__file__) + os.sep
_IS_FUNCTION = 1  # CO_OPTIMIZED


def _users_frames() -> list[FrameType]:
    """The outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not frame.f_code.co_filename.startswith(PACKAGE_PREFIX):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _cells_among(variables: Any) -> list[tuple[str, Any]]:
    # Not `isinstance`, which would wake lazy objects by asking for their class.
    return [item for item in list(variables.items()) if issubclass(type(item[1]), _core.CellBase)]


def _local_cells(frame: FrameType) -> list[tuple[str, Any]]:
    variables = frame.f_locals
    cells = _cells_among(variables)
    # Before Python 3.13 the frame keeps this copy, and with it tensors that the function goes on to drop.
    # More references than the frame's and these two mean that the function has it from `locals()`.
    code = frame.f_code
    if sys.version_info < (3, 13) and code.co_flags & _IS_FUNCTION and sys.getrefcount(variables) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            variables.pop(name, None)
    return cells


def _cell_variables() -> Iterator[tuple[str, Any]]:
    for frame in _users_frames():
        for name, cell in _local_cells(frame) + _cells_among(frame.f_globals):
            yield type(cell).__name__ if name == "self" else name, cell


# By the id of a living cell: when it was indexed, and the paths of the cells in it, by their ids.
_indexes: dict[int, tuple[Any, int, dict[int, str]]] = {}
_adoptions = 0


def note_adoption(child: Any) -> None:
    """The cell has become an attribute of another."""
    global _adoptions
    _adoptions += 1
    child.__dict__["_has_parent"] = True


def _path_within(owner: Any, name: str, cell: Any) -> str | None:
    if cell is owner:
        return name
    # Cells that are made anew in each call have none, and must not cost a search.
    if not cell._has_parent:
        return None
    key = id(owner)
    if key not in _indexes or _indexes[key][1] != _adoptions:
        paths = {id(inner): path for path, inner in owner.cells_and_names()}
        _indexes[key] = (weakref.ref(owner, lambda _: _indexes.pop(key, None)), _adoptions, paths)
    path = _indexes[key][2].get(id(cell))
    return path and f"{name}.{path}"


def _is_wrapper(cell: Any) -> bool:
    """Such as `TrainOneStepCell`, whose attributes would only lengthen the paths of the model in it."""
    return type(cell).__module__ in (
        "glassine.nn._training",
        "glassine.boost._cells",
        "glassine.boost._less_bn",
    )


def name_cell(cell: Any, caller: Any = None, callers_path: str = "") -> str:
    """Its path from the cell that calls it, else from a variable of the program, else its class."""
    inner = None if caller is None else _path_within(caller, callers_path, cell)
    by_class = f"{callers_path}.{type(cell).__name__}".lstrip(".")
    if caller is not None and not _is_wrapper(caller) and (inner or not cell._has_parent):
        return inner or by_class
    owners = [(name, value) for name, value in _cell_variables() if value is cell or not _is_wrapper(value)]
    paths = [path for name, value in owners if (path := _path_within(value, name, cell))]
    # The deepest, since a loop's variable or an argument stands for many cells in turn.
    return max(paths, key=lambda path: path.count("."), default=inner or by_class)


class _Collections:
    """Makes a span of each collection that takes at least `threshold_ns`."""

    def __init__(self) -> None:
        self.threshold_ns = 0
        self._sites = [_core.HostSite("gc", f"GC generation {generation}") for generation in range(3)]
        self._start = self._start_ns = 0

    def __call__(self, phase: str, info: dict[str, int], clock: Any = time.perf_counter_ns) -> None:
        site = self._sites[min(info["generation"], 2)]
        if phase == "start":
            self._start, self._start_ns = site.start(), clock()
        elif clock() - self._start_ns >= self.threshold_ns:
            site.finish(self._start)


_collections = _Collections()


def watch_collections(threshold_ns: int = 0) -> None:
    _collections.threshold_ns = threshold_ns
    if _collections not in gc.callbacks:
        gc.callbacks.append(_collections)


_core.set_attribution(PACKAGE_PREFIX, name_cell)
if os.environ.get("GLASSINE_CAPTURE_DIR"):
    watch_collections()
