"""Collectives as functions. Each gives a new tensor, has a gradient, and works in compiled functions.

`src`, `dst` and `peer` are world ranks. With `async_op`, the call goes to the communication stream and
returns at once; its result may be used at any time, since a use waits for it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, runtime
from .._core import DType, Job, Reduction, Tensor
from .._errors import bad_argument, instance, one_of
from ._job import WORLD, group_name, place_in, small_int

_Shaped = Tensor | Sequence[int]


class ReduceOp:
    """How the ranks' tensors are combined."""

    SUM = "sum"
    PROD = "prod"
    MAX = "max"
    MIN = "min"
    AVG = "avg"


class CommHandle:
    """Stands for a call that may not be done.

    One made by hand waits for `handle`, if given, and with `exec_sync` for every stream too.
    """

    def __init__(self, handle: "CommHandle | None" = None, exec_sync: bool = False) -> None:
        self.handle = handle if handle is None else instance("CommHandle", "handle", handle, CommHandle)
        self.exec_sync = instance("CommHandle", "exec_sync", exec_sync, bool)

    def wait(self) -> None:
        """Returns once the call is done, and raises its error if it failed."""
        if self.handle is not None:
            self.handle.wait()
        if self.exec_sync:
            runtime.synchronize()


class _Pending(CommHandle):
    def __init__(self, finish: Callable[[], None]) -> None:
        super().__init__()
        self._finish = finish

    def wait(self) -> None:
        self._finish()


def _tensor(op: str, tensor: Tensor) -> Tensor:
    return instance(op, "tensor", tensor, Tensor)


def _reduction(op: str, given: str) -> Reduction:
    return Reduction[one_of(op, "op", given, *Reduction.__members__)]


def _shape(op: str, arg: str, given: _Shaped) -> tuple[int, ...]:
    if not isinstance(given, Tensor | tuple | list):
        raise bad_argument(op, arg, given, "a tensor or a shape", TypeError)
    return given.shape if isinstance(given, Tensor) else tuple(small_int(op, arg, size) for size in given)


def _started(op: str, async_op: bool, call: Callable[[], Any]) -> tuple[Any, CommHandle | None]:
    if not instance(op, "async_op", async_op, bool):
        return call(), None
    stream = runtime.communication_stream()
    with runtime.StreamCtx(stream):
        result = call()
    return result, _Pending(lambda: Job.wait_for(result[0] if isinstance(result, tuple) else result))


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Gives every rank the combination of all their tensors."""
    name = "all_reduce"
    arguments = _tensor(name, tensor), _reduction(name, op), group_name(name, group)
    return _started(name, async_op, lambda: Job.all_reduce(*arguments))


def all_gather_into_tensor(
    tensor: Tensor, group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Gives every rank all their tensors, joined along the first axis."""
    op = "all_gather_into_tensor"
    return _started(op, async_op, lambda: Job.all_gather(_tensor(op, tensor), group_name(op, group)))


def reduce_scatter_tensor(
    tensor: Tensor, op: str = ReduceOp.SUM, group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Combines the ranks' tensors, and gives each its part of the first axis."""
    name = "reduce_scatter_tensor"
    arguments = _tensor(name, tensor), _reduction(name, op), group_name(name, group)
    return _started(name, async_op, lambda: Job.reduce_scatter(*arguments))


def reduce(tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: str = WORLD) -> Tensor:
    """Gives `dst` the combination of the ranks' tensors, and the others zeros."""
    name = "reduce"
    root = place_in(name, "dst", dst, group)
    return Job.reduce(_tensor(name, tensor), root, _reduction(name, op), group_name(name, group))


def broadcast(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    """Gives every rank the tensor of `src`. Of the others' only the shape and dtype count."""
    op = "broadcast"
    return Job.broadcast(_tensor(op, tensor), place_in(op, "src", src, group), group_name(op, group))


def gather_into_tensor(tensor: Tensor, dst: int = 0, group: str = WORLD) -> Tensor:
    """Gives `dst` the ranks' tensors, joined along the first axis, and the others zeros."""
    op = "gather_into_tensor"
    return Job.gather(_tensor(op, tensor), place_in(op, "dst", dst, group), group_name(op, group))


def scatter_tensor(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    """Gives each rank its part of the first axis of the tensor of `src`."""
    op = "scatter_tensor"
    return Job.scatter(_tensor(op, tensor), place_in(op, "src", src, group), group_name(op, group))


def all_to_all_single_with_output_shape(
    output_shape: _Shaped,
    tensor: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> tuple[Tensor, CommHandle | None]:
    """Sends each rank its rows of the tensor, and joins those that come. Without sizes, parts are equal."""
    op = "all_to_all_single_with_output_shape"
    shape, given = _shape(op, "output_shape", output_shape), _tensor(op, tensor).shape
    sent = _shape(op, "input_split_sizes", input_split_sizes or ())
    received = _shape(op, "output_split_sizes", output_split_sizes or ())
    ranks = Job.size(group_name(op, group))
    received = received or (shape[0] // ranks if shape else 0,) * ranks
    if shape != (sum(received), *given[1:]):
        raise bad_argument(
            op, "output_shape", shape, f"{(sum(received), *given[1:])}, as the split sizes give"
        )
    return _started(op, async_op, lambda: Job.all_to_all(tensor, sent, received, group_name(op, group)))


def all_to_all_with_output_shape(
    output_shape_list: Sequence[_Shaped],
    input_tensor_list: Sequence[Tensor],
    group: str | None = None,
    async_op: bool = False,
) -> tuple[tuple[Tensor, ...], CommHandle | None]:
    """Sends each rank its tensor of the list, and gives one from each. They must be of one dtype."""
    op = "all_to_all_with_output_shape"
    shapes = [_shape(op, "output_shape_list", shape) for shape in output_shape_list]
    parts = [instance(op, "input_tensor_list", part, Tensor).reshape(-1) for part in input_tensor_list]
    if len({part.dtype for part in parts}) != 1:
        raise bad_argument(op, "input_tensor_list", input_tensor_list, "tensors of one dtype", TypeError)
    sent, received = [part.size for part in parts], [math.prod(shape) for shape in shapes]

    def exchange() -> tuple[Tensor, ...]:
        joined = Job.all_to_all(_core.concat(parts, 0), sent, received, group_name(op, group))
        return tuple(part.reshape(shape) for part, shape in zip(joined.split(received), shapes, strict=True))

    return _started(op, async_op, exchange)


def barrier(group: str = WORLD) -> None:
    """Returns once all the group's ranks have called it."""
    Job.barrier(group_name("barrier", group))


def _channel(op: str, arg: str, peer: int, tag: int, group: str | None) -> tuple[int, int, str]:
    return place_in(op, arg, peer, group), small_int(op, "tag", tag), group_name(op, group)


def send(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> None:
    """Sends a copy of the tensor, without waiting for `dst` to receive it. `ops.Send` has a gradient."""
    Job.send(_tensor("send", tensor), *_channel("send", "dst", dst, tag, group))


def isend(tensor: Tensor, dst: int = 0, group: str = WORLD, tag: int = 0) -> CommHandle:
    """`send`, on the communication stream."""
    channel = _channel("isend", "dst", dst, tag, group)
    handle = _started("isend", True, lambda: Job.send(_tensor("isend", tensor), *channel))[1]
    assert handle
    return handle


# By channel, the results of `irecv` that nothing has waited for, in the order of the calls.
_awaited: dict[tuple[int, int, str], list[Tensor]] = {}


def _fill_awaited(channel: tuple[int, int, str], last: Tensor | None = None) -> None:
    waiting = _awaited.get(channel, [])
    while waiting and (last is None or any(tensor is last for tensor in waiting)):
        result = waiting.pop(0)
        result.copy_(Job.receive(result.shape, result.dtype, *channel, None))


def recv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> Tensor:
    """The next tensor that `src` sends with that tag. `tensor` gives its shape and dtype."""
    channel = _channel("recv", "src", src, tag, group)
    _fill_awaited(channel)
    return Job.receive(_tensor("recv", tensor).shape, tensor.dtype, *channel, None)


def irecv(tensor: Tensor, src: int = 0, group: str = WORLD, tag: int = 0) -> tuple[Tensor, CommHandle]:
    """`recv` into a new tensor, which has its values only after the handle's `wait`."""
    # Begun now, it would hold up the sends that its peer is waiting for.
    channel = _channel("irecv", "src", src, tag, group)
    blank = math.nan if _tensor("irecv", tensor).is_floating_point() else 0
    result = _core.full(tensor.shape, blank, dtype=tensor.dtype)
    _awaited.setdefault(channel, []).append(result)
    return result, _Pending(lambda: _fill_awaited(channel, result))


class P2POp:
    """An 'isend' or an 'irecv' for `batch_isend_irecv`. With `recv_dtype`, `tensor` may be a shape."""

    def __init__(
        self,
        op: str | Callable[..., Any],
        tensor: _Shaped,
        peer: int,
        group: str | None = None,
        tag: int = 0,
        *,
        recv_dtype: DType | None = None,
    ) -> None:
        self.op = one_of("P2POp", "op", getattr(op, "__name__", op), "isend", "irecv")
        if self.op == "irecv" and recv_dtype is not None:
            tensor = _core.zeros((), dtype=recv_dtype).broadcast_to(_shape("P2POp", "tensor", tensor))
        self.tensor = instance("P2POp", "tensor", tensor, Tensor)
        self.peer, self.group, self.tag = peer, group_name("P2POp", group), tag


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Tensor, ...]:
    """Makes the sends and then the receives. Gives what was received, and a 0 in the place of each send."""
    steps = [instance("batch_isend_irecv", "p2p_op_list", step, P2POp) for step in p2p_op_list]
    for step in steps:
        if step.op == "isend":
            send(step.tensor, step.peer, step.group, step.tag)
    return tuple(
        recv(step.tensor, step.peer, step.group, step.tag) if step.op == "irecv" else _core.zeros(())
        for step in steps
    )


__all__ = [
    "CommHandle",
    "P2POp",
    "ReduceOp",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all_single_with_output_shape",
    "all_to_all_with_output_shape",
    "barrier",
    "batch_isend_irecv",
    "broadcast",
    "gather_into_tensor",
    "irecv",
    "isend",
    "recv",
    "reduce",
    "reduce_scatter_tensor",
    "scatter_tensor",
    "send",
]
