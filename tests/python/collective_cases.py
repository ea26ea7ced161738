"""Run on every rank: each collective against NumPy, and its gradient against differences."""

import math

import numpy as np

import glassine as gs
from glassine import communication, ops, runtime
from glassine.communication import comm_func as f

communication.init()
RANK, N = communication.get_rank(), communication.get_group_size()
LAST = N - 1
SHAPE = (2 * N, 3 * N)
# Rank r sends COUNTS[r][s] elements to rank s.
COUNTS = [np.roll([0] * (N - 2) + [1] * (N > 1) + [math.prod(SHAPE) - (N > 1)], r).tolist() for r in range(N)]
COMBINE = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min, "avg": np.mean}


def pieces(x, counts):
    return np.split(x.ravel(), np.cumsum(counts)[:-1])


# Ours, and what rank r gets from all ranks' inputs.
CASES = {
    **{
        f"all_reduce {op}": (ops.AllReduce(op), lambda xs, r, c=combine: c(xs, 0))
        for op, combine in COMBINE.items()
    },
    **{
        f"reduce_scatter {op}": (ops.ReduceScatter(op), lambda xs, r, c=combine: np.split(c(xs, 0), N)[r])
        for op, combine in COMBINE.items()
    },
    "reduce": (ops.Reduce(LAST), lambda xs, r: xs.sum(0) * (r == LAST)),
    "reduce max": (lambda x: f.reduce(x, 0, ops.ReduceOp.MAX), lambda xs, r: xs.max(0) * (r == 0)),
    "all_gather": (ops.AllGather(), lambda xs, r: np.concatenate(xs)),
    "of a view": (
        lambda x: f.all_gather_into_tensor(x.T[1:])[0],
        lambda xs, r: np.concatenate([x.T[1:] for x in xs]),
    ),
    "of a scalar": (lambda x: ops.AllGather()(x[0, 0]), lambda xs, r: xs[:, 0, 0]),
    "of nothing": (lambda x: f.all_reduce(x[:0])[0], lambda xs, r: xs[0, :0]),
    "broadcast": (lambda x: ops.Broadcast(LAST)((x,))[0], lambda xs, r: xs[LAST]),
    "gather": (ops.CollectiveGather(LAST), lambda xs, r: np.concatenate(xs) * (r == LAST)),
    "scatter": (ops.CollectiveScatter(LAST), lambda xs, r: np.split(xs[LAST], N)[r]),
    "scatter, gather": (lambda x: f.gather_into_tensor(f.scatter_tensor(x)), lambda xs, r: xs[0] * (r == 0)),
    "all_to_all": (ops.AlltoAll(N, 1, 0), lambda xs, r: np.concatenate([np.split(x, N, 1)[r] for x in xs])),
    "all_to_all rows": (
        lambda x: f.all_to_all_single_with_output_shape(SHAPE, x)[0],
        lambda xs, r: np.concatenate([np.split(x, N)[r] for x in xs]),
    ),
    "all_to_all list": (
        lambda x: ops.stack(f.all_to_all_with_output_shape([(2, 3 * N)] * N, x.chunk(N))[0]),
        lambda xs, r: np.stack([np.split(x, N)[r] for x in xs]),
    ),
    "all_to_all uneven": (
        lambda x: ops.AlltoAllV()(x, COUNTS[RANK], [row[RANK] for row in COUNTS]),
        lambda xs, r: np.concatenate([pieces(x, counts)[r] for x, counts in zip(xs, COUNTS, strict=True)]),
    ),
    "the input stays": (
        lambda x: f.broadcast(y := x * 2) + f.all_reduce(y)[0] * y,
        lambda xs, r: 2 * xs[0] + 4 * xs.sum(0) * xs[r],
    ),
    "asynchronous": (
        lambda x: f.reduce_scatter_tensor(x * 3, async_op=True)[0] + 1,
        lambda xs, r: np.split(3 * xs.sum(0), N)[r] + 1,
    ),
}
if N > 1:

    def round_the_ring(x):
        sent = ops.Send(5, (RANK + 1) % N)(x * x)
        # The gradient must be sent back before this rank waits for its own.
        return ops.Receive(5, (RANK - 1) % N, SHAPE, gs.float64)(x) + sent

    CASES["ring"] = round_the_ring, lambda xs, r: xs[r - 1] ** 2


def on_a_stream(function):
    def call(*args):
        with runtime.StreamCtx(runtime.Stream()):
            return function(*args)

    return call


def check(name, ours, reference):
    random = np.random.default_rng(0)
    xs = random.normal(size=(N, *SHAPE))
    weights = [random.normal(size=reference(xs, r).shape) for r in range(N)]
    expected = np.zeros(SHAPE)
    for index in np.ndindex(SHAPE):
        for sign in (1, -1):
            moved = xs.copy()
            moved[RANK][index] += sign * 1e-6
            expected[index] += sign * sum((reference(moved, r) * weights[r]).sum() for r in range(N)) / 2e-6
    weight = gs.Tensor(weights[RANK])

    def both(x):
        (_, y), grad = gs.value_and_grad(lambda x: (((y := ours(x)) * weight).sum(), y), has_aux=True)(x)
        return y, grad

    for function in (both, gs.jit(both), gs.jit(both, capture_mode="trace"), on_a_stream(gs.jit(both))):
        for _ in range(2):
            y, grad = function(gs.Tensor(xs[RANK]))
            np.testing.assert_allclose(y.asnumpy(), reference(xs, RANK), atol=1e-12, err_msg=name)
            np.testing.assert_allclose(grad.asnumpy(), expected, atol=1e-6, err_msg=name)


def check_dtypes():
    for dtype in ["int8", "uint8", "int32", "int64", "uint64", "float16", "bfloat16", "float32", "complex64"]:
        x = gs.Tensor([RANK + 1, 2]).astype(getattr(gs, dtype))
        for op in ("sum", "prod") if dtype == "complex64" else ("sum", "prod", "max", "min"):
            y = ops.AllReduce(op)(x)
            assert (y.dtype, y.tolist()) == (x.dtype, COMBINE[op]([[r + 1, 2] for r in range(N)], 0).tolist())
    for dtype, value in ((gs.float16, 40000), (gs.uint8, 200), (gs.bool_, 1)):
        assert ops.AllReduce("avg")(ops.full((70,), value, dtype=dtype)).tolist() == [value] * 70
    assert ops.AllReduce()(ops.full((70,), 200, dtype=gs.uint8)).tolist() == [200 * N % 256] * 70
    half = ops.full((3,), 40000, dtype=gs.float16)
    assert gs.nn.DistributedGradReducer([half], True)([half])[0].tolist() == [40000] * 3
    truth = gs.Tensor([RANK == LAST, True, False])
    assert ops.AllReduce()(truth).tolist() == [True, True, False]
    assert ops.AllReduce("min")(truth).tolist() == [N == 1, True, False]
    assert ops.AllReduce("max")(gs.Tensor([math.nan if RANK == LAST else 1.0])).isnan().item()


def check_that_graphs_keep_every_collective():
    """Other ranks run eagerly, and would notice one that was dropped, shared or moved."""

    def program(x, shared):
        ops.AllReduce()(x[:1])
        twice = ops.AllReduce()(x) + ops.AllReduce()(x)
        large = f.broadcast(shared)
        ops.Barrier()()
        return twice + large.sum()

    shared = gs.from_numpy(np.ones(2**19, np.float32))
    assert (gs.jit(program) if RANK == 0 else program)(ops.ones(2), shared).tolist() == [2 * N + 2**19] * 2
    general = gs.jit(lambda x: ops.AllGather()(ops.AllReduce()(x)))
    for rows in (2, 3, 5, 7):
        assert general(ops.ones((rows, 2))).tolist() == [[N, N]] * rows * N


def check_messages():
    after, before = (RANK + 1) % N, (RANK - 1) % N
    (first, early), (second, late) = (f.irecv(ops.zeros(2**18), before) for _ in range(2))
    handles = [f.isend(ops.ones(2**18) * (RANK + offset), after) for offset in (0, 10)]
    f.send(gs.Tensor([RANK]), after, tag=1)
    f.barrier()
    assert f.recv(gs.Tensor([0]), before, tag=1).item() == before
    for handle in (late, early, *handles):
        handle.wait()
    assert (first.max().item(), second.min().item()) == (before, before + 10)
    steps = [f.P2POp(f.irecv, (1,), before, recv_dtype=gs.int64), f.P2POp("isend", gs.Tensor([RANK]), after)]
    assert f.batch_isend_irecv(steps)[0].tolist() == [before]


def check_that_gradients_find_their_messages():
    x = gs.Tensor([1.0, 3.0])
    send, receive = ops.Send(0, 1), ops.Receive(0, 0, (1,), gs.float32)
    if RANK == 0:
        assert gs.grad(lambda x: send(x[:1]) + send(x[1:]))(x).tolist() == [2, 6]
        assert [f.recv(x, 1).tolist() for _ in range(2)] == [[1, 3]] * 2
    for _ in range(2 * (RANK == 1)):
        f.send(x, 0)
        gs.grad(lambda x: receive(x).square().sum())(x)


def check_groups():
    communication.create_group("ends", [LAST, 0])
    assert communication.get_process_group_ranks("ends") == [LAST, 0]
    assert communication.get_world_rank_from_group_rank("ends", 0) == LAST
    assert communication.get_group_rank_from_world_rank(0, "ends") == 1
    if RANK in (0, LAST):
        assert communication.get_rank("ends") == communication.get_local_rank("ends") == int(RANK == 0)
        assert ops.AllGather("ends")(gs.Tensor([RANK])).tolist() == [LAST, 0]
        assert f.broadcast(gs.Tensor(RANK), LAST, "ends").item() == LAST
        assert ops.Broadcast(1, "ends")(gs.Tensor(RANK)).item() == 0
    communication.destroy_group("ends")
    communication.create_group("ends", [RANK])
    assert ops.AllReduce(group="ends")(gs.Tensor(RANK)).item() == RANK


for name, case in CASES.items():
    check(name, *case)
check_dtypes()
check_that_graphs_keep_every_collective()
if N > 1:
    check_messages()
    check_that_gradients_find_their_messages()
    check_groups()
assert (communication.get_local_rank(), communication.get_local_rank_size()) == (RANK, N)
print(f"passed on {N}\n", end="")
