"""Compiled functions: one graph, eager's results, and no needless compilation."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassine as gs
from glassine import mint, nn, ops
from support import counted


def make_step(seed=0):
    gs.manual_seed(seed)
    net = nn.SequentialCell(nn.Dense(9, 17), nn.ReLU(), nn.Dense(17, 5))
    optimizer = mint.optim.AdamW(net.trainable_params(), lr=0.01)
    grad_fn = gs.value_and_grad(lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters)

    def step(x, y):
        loss, grads = grad_fn(x, y)
        optimizer(grads)
        return loss

    return step, optimizer


def batch(seed):
    rng = np.random.default_rng(seed)
    return gs.Tensor(rng.normal(size=(8, 9)), gs.float32), gs.Tensor(rng.integers(0, 5, 8))


def test_a_training_step_is_one_graph_whatever_the_data_and_the_learning_rate():
    step, optimizer = make_step()
    compiled = gs.jit(step)

    def train():
        for i in range(5):
            optimizer.lr *= 0.9
            compiled(*batch(i))

    assert counted("graphs_compiled", train) <= 1
    assert counted("launches", compiled, *batch(0)) < counted("launches", step, *batch(0))


def test_elementwise_work_is_one_kernel_and_dead_work_none():
    def f(x, y):
        (x @ x.T).exp()
        return ((x * y + 1).tanh() * 0.5 - x).sum()

    assert counted("launches", gs.jit(f), ops.ones((5, 3)), ops.ones(3)) == 1


def test_fusion_changes_no_bit_of_elementwise_results():
    def f(x):
        return (x * 1.1 + x.exp()).sigmoid() / 3

    for dtype in (gs.float32, gs.float16, gs.bfloat16):
        x = ops.randn(1001, dtype=dtype)
        assert gs.jit(f)(x).tolist() == f(x).tolist()


def test_new_numbers_and_slices_are_no_new_graph_and_new_sizes_no_new_kernel():
    data = ops.arange(100.0)
    f = gs.jit(lambda x, scale: (x * scale).mean())
    f(data[:10], 0.5)
    assert counted("graphs_compiled", lambda: [f(data[i : i + 10], i / 3) for i in range(9)]) == 0
    assert counted("kernels_compiled", lambda: [f(data[:n], 0.5) for n in range(2, 50)]) == 0
    assert f(data[10:20], 2.0).item() == 29


def test_writing_one_row_does_not_copy_the_rest():
    cache = ops.zeros((3, 100, 8))

    @gs.jit
    def store(row):
        cache[1][5] = row * 2
        cache[2, 5] = row

    assert counted("launches", store, ops.ones(8)) == 2
    assert cache.sum().item() == 24


def test_a_part_can_be_read_and_another_written_without_a_copy_of_the_whole():
    table = ops.zeros((20_000, 800))

    @gs.jit
    def f(rows):
        before = table[4] + 1
        table[5] = table[4] * 2 + 3
        table[4] = 7
        return before + table[rows][0]

    rows = gs.Tensor([5])
    # The sum, the staged row and its copy, the fill, the index check, the gather and the last sum.
    assert counted("launches", f, rows) == 7
    assert f(rows)[0].item() == 8 + 17


def test_a_batch_is_gathered_from_numpy_without_a_copy_of_the_data_set():
    data = np.ones((10_000, 100), np.float32)

    @gs.jit
    def f(rows):
        batch = gs.from_numpy(data)[rows]
        data[:] += 1
        return batch.sum()

    assert counted("launches", f, gs.Tensor([1, 2])) == 3
    assert f(gs.Tensor([1, 2])).item() == 400


def test_copies_of_a_compiled_cell_use_their_own_weights():
    net = gs.jit(nn.SequentialCell(nn.Dense(1, 1, 1.0, 0.0), nn.ReLU()))
    x = ops.ones((1, 1))
    for duplicate in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        duplicate[0].weight.set_data(5)
        assert (duplicate(x).item(), net(x).item()) == (5, 1)
        assert counted("launches", duplicate, x) == 1


def test_gradients_and_counts_survive_a_failed_graph():
    used, other = gs.Parameter([[0.0, 0.0]]), gs.Parameter([[0.0, 0.0]])
    optimizer = mint.optim.AdamW([used, other], lr=0.1)

    @gs.jit
    def accumulate(logits, label, update=False):
        ops.cross_entropy(logits, gs.Tensor([label])).backward()
        if update:
            optimizer.step()

    for _ in range(2):
        with pytest.raises(IndexError):
            accumulate(used, 7, update=True)
        accumulate(used, 0)
    assert used.grad.tolist() == [[-1, 1]]
    accumulate(other, 1, update=True)
    assert other.tolist()[0] == pytest.approx([-0.1, 0.1])


def test_one_threads_failure_is_not_anothers():
    shared = ops.ones(3)

    @gs.jit
    def f():
        shared[[9]]
        with ThreadPoolExecutor(1) as other:
            seen.append(other.submit(shared.tolist).result())

    seen = []
    with pytest.raises(IndexError):
        f()
    assert seen == [[1, 1, 1]]


def test_python_runs_on_every_call():
    calls = []

    @gs.jit
    def f(x):
        calls.append(x.sum().item())
        while x.sum() < 10:
            x = x * 2
        return x + len(calls)

    assert [f(gs.Tensor([value])).tolist() for value in (1.0, 3.0, 20.0)] == [[17], [14], [23]]
    assert calls == [1, 3, 20]


def test_methods_cells_and_nesting():
    class Scale(nn.Cell):
        factor = 2

        @gs.jit
        def construct(self, x):
            return x * self.factor

    cell = Scale()
    outer = gs.jit(nn.SequentialCell(cell, nn.ReLU(), cell))
    x = gs.Tensor([1.0])
    assert counted("launches", outer, x) == 1
    cell.factor = 3
    assert outer(x).item() == gs.grad(outer)(x).item() == 9


def test_aliasing_between_arguments():
    @gs.jit
    def f(a, b):
        a += 1
        return a * b

    x = ops.ones(3)
    assert f(ops.ones(3), x).tolist() == [2, 2, 2]
    assert f(x, x).tolist() == [4, 4, 4]
    assert f(x, x[::-1]).tolist() == [9, 9, 9]


def test_swapping_two_tensors():
    @gs.jit
    def swap(a, b):
        held = a.clone()
        a.copy_(b)
        b.copy_(held)

    a, b = ops.zeros(40), ops.ones(40)
    swap(a, b)
    assert (a.sum().item(), b.sum().item()) == (40, 0)


def test_random_numbers_are_eagers():
    def draw():
        return [ops.rand(5) + ops.randn(5), ops.randperm(6), ops.rand(2)]

    results = []
    for function in (draw, gs.jit(draw)):
        gs.manual_seed(7)
        results.append([[x.tolist() for x in function()] for _ in range(2)])
    assert results[0] == results[1]
    assert results[0][0] != results[0][1]


def test_work_before_an_exception_still_happens():
    x = ops.zeros(2)

    @gs.jit
    def f():
        x.add_(1)
        raise KeyError("from the body")

    with pytest.raises(KeyError, match="from the body"):
        f()
    assert x.tolist() == [1, 1]


def test_a_bad_label_leaves_the_model_and_the_optimizer_untouched():
    (step, _), (reference, _) = make_step(), make_step()
    escaped = []
    compiled = gs.jit(lambda x, y: escaped.append(step(x, y)))
    with pytest.raises(
        IndexError, match="cross_entropy: argument 'target': got 5, wanted a class from 0 to 4"
    ):
        compiled(batch(0)[0], ops.full(8, 5))
    with pytest.raises(RuntimeError, match=r"has no value.*cross_entropy"):
        escaped[0].item()
    for i in range(3):
        assert step(*batch(i)).item() == reference(*batch(i)).item()


def test_a_bad_index_is_an_error_even_where_nothing_uses_it():
    @gs.jit
    def f(x):
        x[[3]]

    with pytest.raises(IndexError):
        f(ops.ones(3))


def test_another_thread_sees_pending_work_and_cannot_overtake_it():
    source = ops.ones(3)

    @gs.jit
    def f():
        with ThreadPoolExecutor(1) as other:
            doubled = source * 2
            other.submit(source.fill_, 5).result()
            tripled = source * 3
            return doubled, other.submit(tripled.tolist).result()

    doubled, tripled = f()
    assert (doubled.tolist(), tripled) == ([2, 2, 2], [15, 15, 15])


def test_two_threads_train_at_once_and_share_a_frozen_layer():
    shared = nn.Dense(9, 9)
    barrier = threading.Barrier(2)

    def train(step, wait=lambda: None):
        compiled = gs.jit(lambda x, y: step(shared(x).detach(), y))
        wait()
        return [compiled(*batch(i)).item() for i in range(200)]

    expected = [train(make_step(seed)[0]) for seed in (1, 2)]
    steps = [make_step(seed)[0] for seed in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(train, steps, [barrier.wait] * 2)) == expected


def test_more_operands_than_one_kernel_takes():
    terms = [ops.full(5, float(i)) for i in range(100)]
    assert gs.jit(sum)(terms).tolist() == [4950] * 5
