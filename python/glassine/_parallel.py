"""The settings of data parallelism."""

from typing import Any

from ._core import Job
from ._errors import bad_argument, counted, instance, one_of

_OP = "set_auto_parallel_context"
_DEFAULTS: dict[str, Any] = {
    "parallel_mode": "stand_alone",
    "gradients_mean": False,
    "parameter_broadcast": True,
    "all_reduce_fusion_config": [],
}
_settings = dict(_DEFAULTS)


class ParallelMode:
    """How ranks share a model. With `DATA_PARALLEL`, each has all of it and a part of every batch."""

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"


def _of_the_job() -> dict[str, int]:
    world = "mccl_world_group"
    size, rank = (Job.size(world), Job.rank(world)) if Job.is_initialized() else (1, 0)
    return {"device_num": size, "global_rank": rank}


def set_auto_parallel_context(**kwargs: Any) -> None:
    """Sets how the training steps that are made afterwards share their work.

    With `parallel_mode` 'data_parallel', a step sums the ranks' gradients, and with `gradients_mean` averages
    them. Unless `parameter_broadcast` is False, making the step gives all ranks the weights of rank 0.
    `all_reduce_fusion_config` lists the positions among the weights at which a new bucket begins.
    `device_num` and `global_rank`, if given, must be those of the job.
    """
    job = _of_the_job()
    for name, value in kwargs.items():
        one_of(_OP, "kwargs", name, *_DEFAULTS, *job)
        if name == "parallel_mode":
            one_of(_OP, name, value, ParallelMode.STAND_ALONE, ParallelMode.DATA_PARALLEL)
        elif name == "all_reduce_fusion_config":
            for position in instance(_OP, name, value, list):
                counted(_OP, name, position, 0)
        elif name not in job:
            instance(_OP, name, value, bool)
        elif counted(_OP, name, value, 0) != job[name]:
            raise bad_argument(_OP, name, value, f"the job's {job[name]}; call communication.init() first")
    _settings.update({name: value for name, value in kwargs.items() if name not in job})


def get_auto_parallel_context(attr_key: str) -> Any:
    """One of the settings of `set_auto_parallel_context`."""
    known = _settings if attr_key in _settings else _settings | _of_the_job()
    return known[one_of("get_auto_parallel_context", "attr_key", attr_key, *known)]


def reset_auto_parallel_context() -> None:
    """Puts those settings back to their defaults."""
    _settings.update(_DEFAULTS)
