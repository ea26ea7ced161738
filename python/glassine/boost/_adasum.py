"""Adaptive summation of what several servers have learned."""

import warnings
from collections.abc import Iterable, Sequence

from .. import _core, communication, nn, ops
from .._autograd import no_grad
from .._core import Tensor
from .._errors import bad_argument, counted, one_of


class AdaSum(nn.Cell):
    """Merges the weights' changes on `group_number` servers, each of `device_number` neighbouring ranks.

    Of two changes a and b, the result is (1 - a.b / 2|a|^2) a + (1 - a.b / 2|b|^2) b, tensor by tensor:
    orthogonal ones add, and equal ones average. More servers, a power of two, merge in a balanced tree. All
    ranks must make it.
    """

    def __init__(
        self, rank: int, device_number: int, group_number: int, parameter_tuple: Iterable[Tensor]
    ) -> None:
        super().__init__(auto_prefix=False)
        op, ranks = type(self).__name__, communication.get_group_size()
        self.rank = one_of(op, "rank", rank, communication.get_rank())
        self.device_number = counted(op, "device_number", device_number)
        self.group_number = counted(op, "group_number", group_number)
        if device_number * group_number != ranks:
            raise bad_argument(op, "group_number", group_number, f"the job's {ranks} ranks / device_number")
        self._most_tensors = len(tuple(parameter_tuple))
        self._native = _core.AdaSum(device_number)

    def construct(
        self, delta_weights: Sequence[Tensor], parameters: Sequence[Tensor], old_parameters: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        """Sets each parameter to its old value less the merged change, where a change is old less new."""
        counts = len(delta_weights), len(parameters), len(old_parameters)
        if len(set(counts)) > 1 or counts[0] > self._most_tensors:
            wanted = f"equally many changes, parameters and old values, at most {self._most_tensors}"
            raise bad_argument(type(self).__name__, "delta_weights", counts, wanted)
        with no_grad():
            merged = self._native.merge(list(delta_weights))
            for parameter, old, change in zip(parameters, old_parameters, merged, strict=True):
                ops.assign(parameter, old - change)
        return tuple(parameters)


def adasum_between_servers(device_number: int, weights: Sequence[Tensor]) -> tuple[AdaSum, nn.Cell] | None:
    """With the reducer for within a server. None unless the servers are a power of two above 1."""
    rank, ranks = communication.get_rank(), communication.get_group_size()
    servers, rest = divmod(ranks, device_number)
    if rest or servers < 2 or servers.bit_count() != 1:
        if ranks > 1:
            warnings.warn(
                f"AdaSum is off: {ranks} ranks are not 2, 4, 8 or more servers of device_number="
                f"{device_number} ranks. Set that to the ranks on one server, or turn 'adasum' off",
                stacklevel=3,
            )
        return None
    adasum = AdaSum(rank, device_number, servers, weights)
    return adasum, nn.DistributedGradReducer(weights, group=adasum._native.server)
