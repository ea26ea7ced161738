"""Sums gradients over ranks."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from .._autograd import no_grad
from .._core import Job, Tensor
from .._errors import bad_argument, counted, instance
from .._parallel import get_auto_parallel_context
from ..communication._job import WORLD, group_name
from ._cell import Cell

_BUCKET_BYTES = 4 << 20


class DistributedGradReducer(Cell):
    """Sums the gradients of `parameters` over a group, and with `mean` divides them by `degree`.

    `mean` defaults to the setting `gradients_mean`, and `degree` to the group's size. Gradients travel in
    buckets of 4 MiB, or one by one with `fusion_type` 0. Where `all_reduce_fusion_config` or the parameters'
    `comm_fusion` make sections, each is one bucket. A gradient of None stays so.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        op = type(self).__name__
        self.group = group_name(op, group)
        size = Job.size(self.group)
        self.mean = (
            get_auto_parallel_context("gradients_mean") if mean is None else instance(op, "mean", mean, bool)
        )
        self.degree = size if degree is None else counted(op, "degree", degree)
        splits = get_auto_parallel_context("all_reduce_fusion_config")
        self._sections = [
            (getattr(parameter, "comm_fusion", 0), sum(position >= split for split in splits))
            for position, parameter in enumerate(parameters)
        ]
        self._bucket_bytes = 2**62 if len(set(self._sections)) > 1 else _BUCKET_BYTES
        if counted(op, "fusion_type", fusion_type, 0) == 0:
            self._bucket_bytes = 0

    def construct(self, grads: Sequence[Tensor | None]) -> tuple[Any, ...]:
        op, results = type(self).__name__, list(grads)
        if len(results) != len(self._sections):
            raise bad_argument(op, "grads", len(results), f"{len(self._sections)}, one for each parameter")
        present = [place for place, grad in enumerate(results) if grad is not None]
        sections = [list(places) for _, places in itertools.groupby(present, self._sections.__getitem__)]
        for places in reversed(sections):
            own = [instance(op, "grads", results[place], Tensor) for place in places]
            reduced = Job.reduce_gradients(
                own, self.degree if self.mean else 1, self._bucket_bytes, self.group
            )
            for place, grad in zip(places, reduced, strict=True):
                results[place] = grad
        return tuple(results)


def broadcast_from_first_rank(tensors: Iterable[Tensor]) -> None:
    with no_grad():
        for tensor in dict.fromkeys(tensors):
            tensor.copy_(Job.broadcast(tensor, 0, WORLD))
