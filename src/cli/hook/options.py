"""The flags of `glassine record`, which it has checked."""

from __future__ import annotations

import math
from collections.abc import Mapping


class Options:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = given
        self.first_step = int(given.get("first_step", 0))
        self.last_step = float(given.get("last_step", math.inf))
        # Seconds on the clock of time.monotonic().
        self.begin = float(given.get("begin_ns", 0)) / 1e9
        self.end = float(given.get("end_ns", math.inf)) / 1e9
        self.level = given.get("level", "0")
        self.record_shapes = given.get("record_shapes") == "1" or self.level in ("1", "2")
        self.with_stack = given.get("with_stack") == "1"
        self.profile_memory = given.get("profile_memory") == "1"

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Options:
        lines = environment.get("GLASSINE_CAPTURE_OPTIONS", "").split("\n")
        return cls(dict(line.split("=", 1) for line in lines if "=" in line))

    def flags_beyond(self, followed: tuple[str, ...]) -> list[str]:
        """The flags that were given and that a profiler which takes only these keys cannot follow."""
        flags = {
            "keep_last_ns": "--keep-last",
            "storage_limit": "--storage-limit",
            "mstx": "--msproftx",
            "include_domain": "--mstx-domain-include",
            "exclude_domain": "--mstx-domain-exclude",
            "record_shapes": "--record-shapes",
            "with_stack": "--with-stack",
            "profile_memory": "--profile-memory",
        }
        beyond = [flag for key, flag in flags.items() if key in self.given and key not in followed]
        return beyond + (["--level=none"] if self.level == "none" else [])
