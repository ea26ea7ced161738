"""Collectives as operator classes. Their roots and peers are ranks within the group."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import DType, Job, Tensor
from .._errors import bad_argument, counted, one_of
from ..communication._job import HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, WORLD, group_name, small_int
from ..communication.comm_func import ReduceOp, _reduction, _tensor
from ._primitives import _configured

_Unary = Callable[[Tensor], Tensor]


def _bound(op: str, call: Callable[..., Tensor], *settings: Any, group: str) -> _Unary:
    name = group_name(op, group)
    return lambda x: call(_tensor(op, x), *settings, name)


def _all_reduce(op: str = ReduceOp.SUM, group: str = WORLD) -> _Unary:
    return _bound("AllReduce", Job.all_reduce, _reduction("AllReduce", op), group=group)


def _reduce_scatter(op: str = ReduceOp.SUM, group: str = WORLD) -> _Unary:
    return _bound("ReduceScatter", Job.reduce_scatter, _reduction("ReduceScatter", op), group=group)


def _reduce(dest_rank: int, op: str = ReduceOp.SUM, group: str = WORLD) -> _Unary:
    root = small_int("Reduce", "dest_rank", dest_rank)
    return _bound("Reduce", Job.reduce, root, _reduction("Reduce", op), group=group)


def _gather(dest_rank: int, group: str = WORLD) -> _Unary:
    op = "CollectiveGather"
    return _bound(op, Job.gather, small_int(op, "dest_rank", dest_rank), group=group)


def _scatter(src_rank: int = 0, group: str = WORLD) -> _Unary:
    op = "CollectiveScatter"
    return _bound(op, Job.scatter, small_int(op, "src_rank", src_rank), group=group)


def _broadcast(root_rank: int, group: str = WORLD) -> Callable[[Any], Any]:
    one = _bound("Broadcast", Job.broadcast, small_int("Broadcast", "root_rank", root_rank), group=group)
    return lambda x: tuple(map(one, x)) if isinstance(x, tuple | list) else one(x)


def _all_to_all(split_count: int, split_dim: int, concat_dim: int, group: str = WORLD) -> _Unary:
    op = "AlltoAll"
    name = group_name(op, group)

    def exchange(x: Tensor) -> Tensor:
        one_of(op, "split_count", split_count, Job.size(name))
        if _tensor(op, x).shape[split_dim] % split_count:
            raise bad_argument(op, "x", x.shape, f"an axis {split_dim} that {split_count} ranks share evenly")
        parts = Job.all_to_all(_core.stack(x.chunk(split_count, split_dim), 0), (), (), name)
        return _core.concat(list(parts), concat_dim)

    return exchange


def _all_to_all_v(group: str = WORLD, block_size: int = 1) -> Callable[..., Tensor]:
    op = "AlltoAllV"
    name, block = group_name(op, group), counted(op, "block_size", block_size)

    def exchange(x: Tensor, send_numel_list: Sequence[int], recv_numel_list: Sequence[int]) -> Tensor:
        sent, received = (
            [int(count) * block for count in each] for each in (send_numel_list, recv_numel_list)
        )
        return Job.all_to_all(_tensor(op, x).reshape(-1), sent, received, name)

    return exchange


def _channel(op: str, arg: str, peer: int, tag: int, group: str, group_back: str) -> tuple[int, int, str]:
    # Gradients go back the way that the tensor came.
    one_of(op, "group_back", group_back, group, WORLD, HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP)
    return small_int(op, arg, peer), small_int(op, "sr_tag", tag), group_name(op, group)


def _send(sr_tag: int, dest_rank: int, group: str = WORLD, group_back: str = WORLD) -> _Unary:
    channel = _channel("Send", "dest_rank", dest_rank, sr_tag, group, group_back)
    return lambda x: Job.send(_tensor("Send", x), *channel)


def _receive(
    sr_tag: int,
    src_rank: int,
    shape: Sequence[int],
    dtype: DType,
    group: str = WORLD,
    group_back: str = WORLD,
) -> Callable[..., Tensor]:
    channel = _channel("Receive", "src_rank", src_rank, sr_tag, group, group_back)
    return lambda x=None: Job.receive(shape, dtype, *channel, x)


AllReduce = _configured("AllReduce", _all_reduce)
AllGather = _configured("AllGather", lambda group=WORLD: _bound("AllGather", Job.all_gather, group=group))
ReduceScatter = _configured("ReduceScatter", _reduce_scatter)
Reduce = _configured("Reduce", _reduce)
CollectiveGather = _configured("CollectiveGather", _gather)
CollectiveScatter = _configured("CollectiveScatter", _scatter)
Broadcast = _configured("Broadcast", _broadcast)
AlltoAll = _configured("AlltoAll", _all_to_all)
AlltoAllV = _configured("AlltoAllV", _all_to_all_v)
Barrier = _configured("Barrier", lambda group=WORLD: lambda: Job.barrier(group_name("Barrier", group)))
Send = _configured("Send", _send)
Receive = _configured("Receive", _receive)
