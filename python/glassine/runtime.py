"""Settings and counters of the process's runtime."""

from ._core import Counters, counters, get_num_threads, instruction_set, set_num_threads

__all__ = ["Counters", "counters", "get_num_threads", "instruction_set", "set_num_threads"]
