"""The profiler's enumerations, in MindSpore's and torch_npu's spellings."""

import enum
from collections.abc import Iterable
from typing import Any, TypeVar

from .._errors import bad_argument

_Choice = TypeVar("_Choice", bound=enum.Enum)


class ProfilerActivity(enum.Enum):
    """`CPU` stands for ops, cells and other work of the host; the others for this runtime's kernels."""

    CPU = "CPU"
    NPU = "NPU"
    GPU = "GPU"
    CUDA = "GPU"


class ProfilerLevel(enum.Enum):
    """Markers only; ops and kernels; also kernels' rates and counters; also the runtime's own calls."""

    LevelNone = "LevelNone"
    Level_none = "LevelNone"
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"


class AicoreMetrics(enum.Enum):
    """An NPU measures one of these at a time. Here `Level1` gives all that a CPU has."""

    AiCoreNone = "None"
    PipeUtilization = "PipeUtilization"
    ArithmeticUtilization = "ArithmeticUtilization"
    Memory = "Memory"
    MemoryL0 = "MemoryL0"
    MemoryUB = "MemoryUB"
    ResourceConflictRatio = "ResourceConflictRatio"
    L2Cache = "L2Cache"
    MemoryAccess = "MemoryAccess"


AiCMetrics = AicoreMetrics


class ExportType(enum.Enum):
    """CSV and JSON files, or an SQLite database."""

    Text = "text"
    Db = "db"


class HostSystem(enum.Enum):
    """What is sampled from /proc. `OSRT` is context switches, page faults and the wait for a CPU."""

    CPU = "cpu"
    MEM = "mem"
    DISK = "disk"
    NETWORK = "network"
    OSRT = "osrt"


class ProfilerAction(enum.Enum):
    """What a schedule asks of a step."""

    NONE = 0
    WARM_UP = 1
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def choice(op: str, arg: str, got: Any, kind: type[_Choice]) -> _Choice:
    """A member, or its name or value as text, or another library's member of that name."""
    text = got.name if isinstance(got, enum.Enum) else got
    if isinstance(text, str):
        for name, member in kind.__members__.items():
            if text.removeprefix(f"{kind.__name__}.").lower() in (name.lower(), str(member.value).lower()):
                return member
    raise bad_argument(op, arg, got, f"a {kind.__name__}: one of {', '.join(member.name for member in kind)}")


def choices(op: str, arg: str, got: Any, kind: type[_Choice]) -> list[_Choice]:
    items = got if isinstance(got, Iterable) and not isinstance(got, str | dict) else [got]
    chosen = {choice(op, arg, item, kind) for item in items}
    return [member for member in kind if member in chosen]
