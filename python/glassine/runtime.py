"""Settings and counters of the process's runtime."""

from . import _core
from ._core import Counters, counters, get_num_threads, instruction_set, set_num_threads
from ._errors import bad_argument, counted, instance


def set_kernel_launch_group(thread_num: int = 2, kernel_group_num: int = 8) -> None:
    """Runs the independent branches of compiled graphs side by side.

    Kernels that are too small for several threads and do not depend on each other are dealt into
    `kernel_group_num` groups, which `thread_num` threads run. One thread turns it off.
    """
    op = "set_kernel_launch_group"
    _core.set_kernel_launch_group(
        counted(op, "thread_num", thread_num), counted(op, "kernel_group_num", kernel_group_num)
    )


def set_kernel_launch_capture(enable_capture_graph: bool, op_capture_skip: list[str] | None = None) -> None:
    """Makes compiled graphs resolve their launches' addresses once, and then replay them.

    Kernels that serve an op in `op_capture_skip` are launched as usual, between the captured segments.
    """
    op = "set_kernel_launch_capture"
    skipped = [] if op_capture_skip is None else op_capture_skip
    if not isinstance(skipped, list) or not all(isinstance(name, str) for name in skipped):
        raise bad_argument(op, "op_capture_skip", op_capture_skip, "a list of the names of ops", TypeError)
    _core.set_kernel_launch_capture(instance(op, "enable_capture_graph", enable_capture_graph, bool), skipped)


__all__ = [
    "Counters",
    "counters",
    "get_num_threads",
    "instruction_set",
    "set_kernel_launch_capture",
    "set_kernel_launch_group",
    "set_num_threads",
]
