"""The memory behind tensors: its limit, its figures, and other allocators in its place."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._errors import bad_argument, instance, one_of

_SUMMARY_ROWS = {
    "Reserved memory": "total_reserved_memory",
    "Allocated memory": "total_allocated_memory",
    "Idle memory": "total_idle_memory",
    "Eager free memory": "total_eager_free_memory",
    "Max reserved memory": "max_reserved_memory",
    "Max allocated memory": "max_allocated_memory",
}


def bytes_in(op: str, arg: str, size: str, may_be_zero: bool = False) -> int:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)GB", instance(op, arg, size, str).strip())
    count = int(float(found[1]) * 2**30) if found else -1
    if count < (0 if may_be_zero else 1):
        raise bad_argument(op, arg, size, f"a size {'' if may_be_zero else 'above 0 '}such as '1.5GB'")
    return count


def set_memory(
    init_size: str = "2GB",
    increase_size: str = "2GB",
    max_size: str = "1024GB",
    optimize_level: str = "O0",
    huge_page_reserve_size: str = "0GB",
) -> None:
    """Sets the next region that the pool takes from the system, each later one, and the cap on them all.

    A size is a decimal and 'GB', which is 2^30 bytes. Past the cap, an allocation raises `MemoryError`. At
    'O1', freed blocks of 1 MiB or more merge at once, which saves memory and costs time.
    `huge_page_reserve_size` is taken and touched now, so that it costs no page faults later.
    """
    op = "set_memory"
    _core.set_memory(
        bytes_in(op, "init_size", init_size),
        bytes_in(op, "increase_size", increase_size),
        bytes_in(op, "max_size", max_size),
        one_of(op, "optimize_level", optimize_level, "O0", "O1") == "O1",
        bytes_in(op, "huge_page_reserve_size", huge_page_reserve_size, may_be_zero=True),
    )


def max_memory_allocated() -> int:
    """The peak of `memory_allocated`."""
    return _core.MemoryStats().max_allocated


def max_memory_reserved() -> int:
    """The peak of `memory_reserved`."""
    return _core.MemoryStats().max_reserved


def reset_peak_memory_stats() -> None:
    """Starts both peaks again, from the present figures."""
    _core.reset_max_memory_allocated()
    _core.reset_max_memory_reserved()


def memory_stats() -> dict[str, Any]:
    """All the figures, in bytes, and the regions that the default pool has from the system.

    One pool serves all streams and all kinds of tensor, so the persistent one is always empty.
    """
    stats = _core.MemoryStats()
    regions = {
        hex(address): {"block_stream_id": 0, "block_memory_size": size} for address, size in stats.regions
    }
    return {
        "total_reserved_memory": stats.reserved,
        "total_allocated_memory": stats.allocated,
        "total_idle_memory": stats.reserved - stats.allocated,
        "total_eager_free_memory": 0,
        "max_reserved_memory": stats.max_reserved,
        "max_allocated_memory": stats.max_allocated,
        "common_mem_pool_stats": {
            "block_unit_size": stats.increase_size,
            "block_counts": len(regions),
            "blocks_info": regions,
        },
        "persistent_mem_pool_stats": {"block_unit_size": 0, "block_counts": 0, "blocks_info": {}},
    }


def _size_text(size: int) -> str:
    units = ["B", "KB", "MB", "GB", "TB", "PB"]
    while size >= 768 * 1024 and len(units) > 1:
        size //= 1024
        del units[0]
    return f"{size:6d} {units[0]}"


def memory_summary() -> str:
    """The totals of `memory_stats` as a table."""
    stats = memory_stats()
    rows = [("Metric", "Data"), *((label, _size_text(stats[key])) for label, key in _SUMMARY_ROWS.items())]
    body = f"|\n|{'-' * 45}|\n|".join(f" {label:<20} | {data:<20} " for label, data in rows)
    return "".join(f"|{line}|\n" for line in ("=" * 45, f"{'Memory summary':^45}", "=" * 45, body, "=" * 45))


class PluggableAllocator:
    """Two C functions of a shared library, which only you or root may be able to write:

    `void* alloc(size_t size, int device, void* stream)` and
    `void free(void* ptr, size_t size, void* stream)`.
    Any thread may call them, one at a time.
    """

    def __init__(
        self, path_to_so_file: str | os.PathLike[str], alloc_fn_name: str, free_fn_name: str
    ) -> None:
        op = "PluggableAllocator"
        if not isinstance(path_to_so_file, str | os.PathLike):
            raise bad_argument(op, "path_to_so_file", path_to_so_file, "a path", TypeError)
        self._native = _core.PluggableAllocator.load(
            path_to_so_file,
            instance(op, "alloc_fn_name", alloc_fn_name, str),
            instance(op, "free_fn_name", free_fn_name, str),
        )

    @property
    def alloc_fn_ptr(self) -> int:
        """The address of the function that allocates."""
        return self._native.alloc

    @property
    def free_fn_ptr(self) -> int:
        """The address of the function that frees."""
        return self._native.free


class MemPool:
    """Keeps an allocator's blocks for reuse, until `empty_cache` or its own end. Tensors may outlive it."""

    def __init__(self, allocator: PluggableAllocator) -> None:
        self._allocator = instance("MemPool", "allocator", allocator, PluggableAllocator)
        self._native = _core.MemPool(allocator._native)

    @property
    def allocator(self) -> PluggableAllocator:
        """Where its memory comes from."""
        return self._allocator


@contextlib.contextmanager
def use_mem_pool(pool: MemPool) -> Iterator[None]:
    """Sends this thread's allocations to the pool for a `with` block. Blocks may nest."""
    scope = _core.PoolScope(instance("use_mem_pool", "pool", pool, MemPool)._native)
    try:
        yield
    finally:
        scope.leave()
