"""How kernels are launched, and on which CPUs."""

import re
import warnings

from .. import _core
from .._errors import bad_argument, counted, instance

_MOST_CPUS = 8192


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


def launch_blocking() -> None:
    """Makes each op finish before its call returns, on any stream, so that an error points at its line."""
    _core.launch_blocking(True)


def dispatch_threads_num(threads_num: int) -> None:
    """Sets how many streams may run work at once, besides the default and the communication stream.

    It starts as 5. Streams that have to wait go in the order of their priorities.
    """
    _core.dispatch_threads_num(min(counted("dispatch_threads_num", "threads_num", threads_num), 2**31 - 1))


def _cpus_in(ranges: list[str]) -> list[int]:
    op, arg = "set_cpu_affinity", "affinity_cpu_list"
    cpus: list[int] = []
    for text in instance(op, arg, ranges, list):
        found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", instance(op, arg, text, str).strip())
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise bad_argument(op, arg, text, "a range of CPUs such as '0-3'")
        # Past the limit, one CPU is enough to be refused.
        cpus += range(int(found[1]), int(found[2] or found[1]) + 1)[: _MOST_CPUS + 1]
    return list(dict.fromkeys(cpus))


def set_cpu_affinity(
    enable_affinity: bool,
    affinity_cpu_list: list[str] | None = None,
    module_to_cpu_dict: dict[str, list[int]] | None = None,
) -> None:
    """Binds the process's threads to CPUs. With False, nothing is done.

    `affinity_cpu_list` holds inclusive ranges, such as `["0-3", "8-11"]`; without it, the ranks on a machine
    split the allowed CPUs evenly. `module_to_cpu_dict` gives positions in that list to 'main' (the caller
    and the kernels' threads), 'pynative' (streams), 'runtime' (the communication stream) and 'minddata'
    (dataset workers). A module that it leaves out gets the whole list.
    """
    op, arg = "set_cpu_affinity", "module_to_cpu_dict"
    instance(op, "enable_affinity", enable_affinity, bool)
    cpus = [] if affinity_cpu_list is None else _cpus_in(affinity_cpu_list)
    positions = {
        instance(op, arg, module, str): [
            min(counted(op, arg, place, 0), _MOST_CPUS) for place in instance(op, arg, places, list)
        ]
        for module, places in instance(
            op, arg, {} if module_to_cpu_dict is None else module_to_cpu_dict, dict
        ).items()
    }
    if enable_affinity and not _core.set_cpu_affinity(cpus, positions):
        warnings.warn("set_cpu_affinity: no position names a CPU that could be found.", stacklevel=2)
