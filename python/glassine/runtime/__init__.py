"""The process's runtime: its memory, streams, threads and counters."""

from typing import TYPE_CHECKING

from .. import _imports
from .._core import (
    Counters,
    counters,
    empty_cache,
    get_num_threads,
    instruction_set,
    memory_allocated,
    memory_reserved,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
    set_num_threads,
    synchronize,
)

if TYPE_CHECKING:
    from ._launching import (
        dispatch_threads_num,
        launch_blocking,
        set_cpu_affinity,
        set_kernel_launch_capture,
        set_kernel_launch_group,
    )
    from ._memory import (
        MemPool,
        PluggableAllocator,
        max_memory_allocated,
        max_memory_reserved,
        memory_stats,
        memory_summary,
        reset_peak_memory_stats,
        set_memory,
        use_mem_pool,
    )
    from ._replay import memory_replay
    from ._streams import (
        Event,
        Stream,
        StreamCtx,
        communication_stream,
        current_stream,
        default_stream,
        set_cur_stream,
    )
else:
    __getattr__, __dir__ = _imports.on_first_use(__name__, "._launching", "._streams", "._memory", "._replay")

__all__ = [
    "Counters",
    "Event",
    "MemPool",
    "PluggableAllocator",
    "Stream",
    "StreamCtx",
    "communication_stream",
    "counters",
    "current_stream",
    "default_stream",
    "dispatch_threads_num",
    "empty_cache",
    "get_num_threads",
    "instruction_set",
    "launch_blocking",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_replay",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "reset_peak_memory_stats",
    "set_cpu_affinity",
    "set_cur_stream",
    "set_kernel_launch_capture",
    "set_kernel_launch_group",
    "set_memory",
    "set_num_threads",
    "synchronize",
    "use_mem_pool",
]
