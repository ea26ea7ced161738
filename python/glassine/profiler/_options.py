"""The profiler's options: checked once, and turned into what the recorder takes."""

import dataclasses
import enum
import json
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _core
from .._errors import bad_argument, bounded, counted, encodable, instance
from ._choices import AicoreMetrics, ExportType, HostSystem, ProfilerActivity, ProfilerLevel, choice, choices
from ._notices import warn_once

_MISSING_HARDWARE = {
    "hbm_ddr": "an NPU's memory; Level1 gives each kernel's bytes a second",
    "pcie": "a PCIe link to the device",
    "sys_io": "an NPU's network ports; host_sys=['network'] samples the host's",
    "sys_interconnection": "the links between NPUs",
}


def _domains(op: str, arg: str, got: Any) -> list[str]:
    names = (
        [] if got is None else [got] if isinstance(got, str) or not isinstance(got, Iterable) else list(got)
    )
    if not all(isinstance(name, str) for name in names):
        raise bad_argument(op, arg, got, "a list of domains' names", TypeError)
    return [encodable(op, arg, name) for name in names]


@dataclasses.dataclass
class _ExperimentalConfig:
    """The options that `profile` takes as `experimental_config`. docs/profiling.md describes each."""

    profiler_level: Any = ProfilerLevel.Level0
    aic_metrics: Any = AicoreMetrics.AiCoreNone
    l2_cache: bool = False
    mstx: bool = False
    data_simplification: bool = True
    export_type: Any = None
    mstx_domain_include: Any = None
    mstx_domain_exclude: Any = None
    sys_io: bool = False
    sys_interconnection: bool = False
    host_sys: Any = None
    _: dataclasses.KW_ONLY
    msprof_tx: bool = False
    op_attr: bool = False
    record_op_args: bool = False
    gc_detect_threshold: float | None = None

    def __post_init__(self) -> None:
        self._check("_ExperimentalConfig")

    def _check(self, op: str) -> None:
        for field in dataclasses.fields(self):
            if field.type is bool:
                instance(op, field.name, getattr(self, field.name), bool)
        self.profiler_level = choice(op, "profiler_level", self.profiler_level, ProfilerLevel)
        self.aic_metrics = choice(op, "aic_metrics", self.aic_metrics or "None", AicoreMetrics)
        self.export_type = choices(op, "export_type", self.export_type or "text", ExportType)
        self.host_sys = choices(op, "host_sys", self.host_sys or (), HostSystem)
        self.mstx_domain_include = _domains(op, "mstx_domain_include", self.mstx_domain_include)
        self.mstx_domain_exclude = _domains(op, "mstx_domain_exclude", self.mstx_domain_exclude)
        if self.gc_detect_threshold is not None:
            self.gc_detect_threshold = bounded(op, "gc_detect_threshold", self.gc_detect_threshold, 0, 1e9)


@dataclasses.dataclass
class Options(_ExperimentalConfig):
    """All that says what is recorded, flat."""

    activities: Any = None
    with_stack: bool = False
    profile_memory: bool = False
    record_shapes: bool = False
    with_flops: bool = False
    with_modules: bool = False
    data_process: bool = False
    parallel_strategy: bool = False
    hbm_ddr: bool = False
    pcie: bool = False
    sync_enable: bool = True
    start_profile: bool = True
    keep_last: float | None = None
    storage_limit: int | None = None

    def __post_init__(self) -> None:
        """`from_names` checks them, since it knows whom an error is to name."""

    @classmethod
    def from_names(cls, op: str, values: Mapping[str, Any]) -> "Options":
        known = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in known:
                raise TypeError(
                    f"{op}: there is no option {name!r}; the options are {', '.join(sorted(known))}"
                )
        options = cls(**values)
        options._check(op)
        return options

    def _check(self, op: str) -> None:
        super()._check(op)
        given = ("CPU", "NPU") if self.activities is None else self.activities
        self.activities = choices(op, "activities", given, ProfilerActivity)
        if not self.activities:
            raise bad_argument(op, "activities", given, "at least one, or None for all")
        if self.keep_last is not None:
            self.keep_last = bounded(op, "keep_last", self.keep_last, 0.001, 1e9)
        if self.storage_limit is not None:
            self.storage_limit = min(counted(op, "storage_limit", self.storage_limit, 1 << 20), 1 << 60)

    def _level(self) -> int:
        return max(list(ProfilerLevel).index(self.profiler_level), 2 if self.with_flops else 0)

    def _has_markers(self) -> bool:
        return self.mstx or self.msprof_tx or self._level() == 0

    def contents(self) -> _core.Contents:
        return _core.Contents(
            level=self._level(),
            host=ProfilerActivity.CPU in self.activities,
            kernels=self.activities != [ProfilerActivity.CPU],
            record_shapes=self.record_shapes,
            with_stack=self.with_stack,
            profile_memory=self.profile_memory,
            data_process=self.data_process,
            l2_cache=self.l2_cache,
            markers=self._has_markers(),
            include_domains=self.mstx_domain_include,
            exclude_domains=self.mstx_domain_exclude,
        )

    def settings(self, schedule: Mapping[str, int] | None, is_scheduled: bool) -> dict[str, str]:
        """What the capture keeps for its analysis."""

        def value_of(member: enum.Enum) -> Any:
            return member.value

        parameters = {**vars(self), "is_set_schedule": is_scheduled, "schedule": schedule}
        settings = {
            "parameters": json.dumps(parameters, default=value_of),
            "export_type": ",".join(kind.value for kind in self.export_type),
            "data_simplification": str(int(self.data_simplification)),
        }
        if self.parallel_strategy:
            rank, size = _core.rank_and_world_size()
            world = {"group_name": "default_group", "group_rank": rank, "global_ranks": list(range(size))}
            settings["metadata/parallel_group_info"] = json.dumps({"world": world})
        return settings

    def say_what_has_no_effect(self) -> None:
        for name, hardware in _MISSING_HARDWARE.items():
            if getattr(self, name):
                warn_once(f"{name} has no effect on a CPU: it measures {hardware}")
        for name in ("op_attr", "record_op_args"):
            if getattr(self, name):
                warn_once(f"{name} has no effect without CANN; record_shapes gives ops' inputs")
        has_ops = ProfilerActivity.CPU in self.activities and self._level() > 0
        for name in ("with_stack", "record_shapes", "with_modules"):
            if getattr(self, name) and not has_ops:
                warn_once(f"{name} describes ops, which need ProfilerActivity.CPU and Level0 or more")
        has_kernels = self.activities != [ProfilerActivity.CPU] and self._level() > 0
        for name in ("l2_cache", "with_flops"):
            if getattr(self, name) and not has_kernels:
                warn_once(f"{name} describes kernels, which need ProfilerActivity.NPU and Level0 or more")
        if self.aic_metrics is not AicoreMetrics.AiCoreNone and not (has_kernels and self._level() > 1):
            warn_once("aic_metrics has no effect without ProfilerActivity.NPU and Level1 or more")
        if (self.mstx_domain_include or self.mstx_domain_exclude) and not self._has_markers():
            warn_once("mstx_domain_include and mstx_domain_exclude have no effect without mstx=True")
