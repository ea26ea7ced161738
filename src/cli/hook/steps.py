"""Which calls end a step, and which steps are recorded."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

from .options import Options


class Stretch(NamedTuple):
    """One run of the profiler, which ends at the first of its limits."""

    first_step: int
    last_step: float = math.inf
    most_steps: float = math.inf
    most_seconds: float = math.inf


def stretches_for(options: Options) -> list[Stretch]:
    if "first_step" in options.given or "end_ns" in options.given:
        return [Stretch(options.first_step, options.last_step)]
    if "begin_ns" in options.given:
        return [Stretch(0, most_steps=10, most_seconds=30)]
    # The first stands in for the second, in case the script ends before it. The step between them lets every
    # range end: PyTorch would close one that outlived its profiler in the next one's freed memory.
    return [Stretch(0, 0, most_seconds=10), Stretch(2, 11, most_seconds=30)]


class Cycle:
    """Tells which calls complete a round, where several optimizers or models take turns."""

    def __init__(self, leader: Hashable = None) -> None:
        self._leader = leader
        self._since: set[Hashable] = set()

    def completes(self, key: Hashable) -> bool:
        if key != self._leader and key not in self._since:
            self._since.add(key)
            return False
        self._leader = key
        self._since.clear()
        return True
