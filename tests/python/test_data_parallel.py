"""Training on several ranks: against one process, with AdaSum, through a failure, and under the profiler."""

import json
import re
import sys

import numpy as np
import pytest

from command_support import query
from diagnosis_support import findings
from mpi_support import launch, rank_command
from support import COMMAND, ROOT

# Each rank starts from other weights, and takes its part of the same global batch.
TRAINING = """
    if size > 1:
        gs.set_auto_parallel_context(parallel_mode=gs.ParallelMode.DATA_PARALLEL, gradients_mean=True)

    def network():
        gs.set_seed(rank)
        widths = [16, 1100, 1000, 1100, 64]
        return nn.SequentialCell([nn.Dense(a, b, activation="tanh") for a, b in zip(widths, widths[1:])])

    def batch(step):
        x = np.random.default_rng(step).normal(size=(32, 16)).astype("float32")
        return [gs.Tensor(np.split(part, size)[rank]) for part in (x, np.tile(np.sin(x), 4))]

    def mean(loss):
        return f.all_reduce(loss, "avg")[0].item()

    net = network()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
"""
WAYS = """
    losses = {"cell": [mean(step(*batch(i))) for i in range(20)]}

    gs.set_auto_parallel_context(all_reduce_fusion_config=[3])
    net = network()
    scales = gs.DynamicLossScaleManager()
    model = gs.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params()), loss_scale_manager=scales)
    seen = losses["model"] = []
    note = gs.LambdaCallback(on_train_step_end=lambda c: seen.append(mean(c.original_args().net_outputs[0])))
    rows = [[part.asnumpy() for part in batch(i)] for i in range(10)]
    model.train(1, gs.dataset.GeneratorDataset(rows, ["x", "y"], shuffle=False), note)

    net = network()
    for weight in net.trainable_params():
        weight.set_data(f.broadcast(weight))
    optimizer = nn.SGD(net.trainable_params(), 0.5)
    reducer = nn.DistributedGradReducer(optimizer.parameters, mean=True, fusion_type=0)
    losses["eager"] = []
    for x, y in map(batch, range(10)):
        loss, grads = gs.value_and_grad(lambda: ops.mse_loss(net(x), y), None, optimizer.parameters)()
        optimizer(reducer(grads))
        losses["eager"].append(mean(loss))
    say(losses)
"""


def said(ranks, *code, **options):
    return [json.loads(line) for line in launch(ranks, rank_command(*code), **options).stdout.splitlines()]


@pytest.fixture(scope="module")
def alone():
    return said(1, TRAINING, WAYS)[0]


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_follow_one_process_on_the_same_global_batch(alone, ranks):
    first, *others = said(ranks, TRAINING, WAYS)
    assert others == [first] * (ranks - 1)
    for way, losses in alone.items():
        assert losses[-1] < 0.9 * losses[0]
        np.testing.assert_allclose(first[way], losses, atol=1e-4, rtol=0, err_msg=way)


def test_a_killed_rank_ends_the_job_and_it_resumes_to_the_same_result(tmp_path):
    code = f"""
        path, first = "{tmp_path}/latest.ckpt", 0
        if os.path.exists(path):
            gs.load_checkpoint(path, step)
            first = optimizer.global_step.item()
        for i in range(first, 12):
            if (rank, str(i)) == (1, os.environ.get("KILLED_AT")):
                os.kill(os.getpid(), signal.SIGKILL)
            step(*batch(i))
            if (rank, i) == (0, 4):
                gs.save_checkpoint(step, path)
        say([first, [weight.double().square().sum().item() for weight in net.trainable_params()]])
    """
    whole = said(2, TRAINING, code)
    (tmp_path / "latest.ckpt").unlink()
    errors = launch(2, rank_command(TRAINING, code), fails=True, KILLED_AT="8").stderr
    assert re.search(r"rank 0 is in all_reduce\(sum\) of float32 .* and rank 1 has died", errors)
    assert said(2, TRAINING, code) == [[5, whole[0][1]]] * 2


def test_buckets_start_within_the_backward_pass(tmp_path):
    code = f"""
        gs.set_context(save_graphs=True, save_graphs_path="{tmp_path}")
        gs.set_auto_parallel_context(parallel_mode="data_parallel")
        nn.TrainOneStepCell(step.network, optimizer)(*batch(0))
    """
    said(1, TRAINING, code)
    launches = next(tmp_path.rglob("*_epilogue.txt")).read_text()
    kinds = "".join(word[0] for word in re.findall(r"(?m)^\W*launch\W.*?(all_reduce|matmul|dense)", launches))
    assert re.fullmatch(r"([md]+a){3}", kinds), launches


def test_the_profiler_names_a_slowed_rank(tmp_path):
    code = """
        for i in range(12):
            time.sleep(0.15 if rank == 1 else 0)
            step(*batch(i))
    """
    launch(2, rank_command(TRAINING, code), before=[COMMAND, "record", "-o", tmp_path, "--"])
    assert findings(tmp_path)["slow_rank"]["rank"] == 1
    # The layers' floats, in the three buckets that they fill from the last one back.
    buckets = [4 * (1101 * 64 + 1001 * 1100), 4 * 1101 * 1000, 4 * 17 * 1100]
    sql = "SELECT type, group_id, group_size, bytes FROM collectives WHERE rank = 1 AND step = 5 ORDER BY id"
    assert query(tmp_path, sql) == [("allreduce", "mccl_world_group", 2, size) for size in buckets]
    sql = "SELECT args ->> 'Seq' FROM spans WHERE rank = 0 AND kind = 'communication' ORDER BY start_ns"
    assert query(tmp_path, sql) == [(number,) for number in range(1, 8 + 3 * 12 + 1)]


def test_a_capture_shows_where_a_job_hung(tmp_path):
    code = """
        f.barrier()
        if rank == 1:
            time.sleep(600)
        signal.alarm(1)
        f.all_reduce(ops.ones(3))
    """
    launch(2, rank_command(code), fails=True, before=[COMMAND, "record", "-o", tmp_path, "--"])
    assert query(tmp_path, "SELECT rank, name FROM spans WHERE name LIKE 'unfinished%'") == [
        (0, "unfinished all_reduce 2 of group 'mccl_world_group'")
    ]
    assert ("unfinished_collective", 1) in query(tmp_path, "SELECT code, count FROM warnings")


def test_the_example_learns():
    command = [sys.executable, ROOT / "examples/data_parallel.py", "--samples=3200", "--adasum"]
    found = re.fullmatch(r"100 steps of [\d.]+ ms; test accuracy ([\d.]+)%\n", launch(2, command).stdout)
    assert float(found[1]) > 30


ADASUM = """
    from glassine import boost

    def formula(a, b):
        both, first, second = (np.vdot(*pair) + 1e-12 for pair in ((a, b), (a, a), (b, b)))
        return (1 - both / (2 * first)) * a + (1 - both / (2 * second)) * b

    def tree(changes):
        half = len(changes) // 2
        return formula(tree(changes[:half]), tree(changes[half:])) if half else changes[0]

    def merged(changes, device_number=1, wrap=lambda cell: cell):
        changes = [gs.Tensor(change, gs.float32) for change in changes]
        weights, old = ([gs.Parameter(ops.zeros_like(c), requires_grad=False) for c in changes] for _ in "ab")
        wrap(boost.AdaSum(rank, device_number, size // device_number, weights))(changes, weights, old)
        return [-weight.asnumpy() for weight in weights]
"""


def test_adasum_gives_the_worked_numbers():
    code = """
        pairs = [([1, 0], [0, 1]), ([1, 2], [1, 2]), ([1, 0], [1, 1]), ([1, 2], [3, 4]), ([0, 0], [5, -7])]
        say([change.tolist() for change in merged([pair[rank] for pair in pairs])])
    """
    for result in said(2, ADASUM, code):
        np.testing.assert_allclose(result, [[1, 1], [1, 2], [1.25, 0.75], [2.24, 2.92], [5, -7]], rtol=1e-6)


def test_adasum_says_when_the_ranks_make_no_servers():
    code = """
        import warnings

        gs.set_auto_parallel_context(parallel_mode="data_parallel")
        net = nn.Dense(3, 1)
        boost.AutoBoost("O2")
        with warnings.catch_warnings(record=True) as caught:
            step = boost.BoostTrainOneStepCell(net, nn.SGD(net.trainable_params()))
        say([step.enable_adasum, str(caught[0].message)])
    """
    for is_on, message in said(2, ADASUM, code):
        assert not is_on
        assert re.match("AdaSum is off: 2 ranks .* device_number=8", message)


def test_adasum_on_four_ranks_equals_its_formula_applied_serially():
    code = """
        shapes = [(5, 3), (), (1, 7), (2,), (33, 2, 3)]
        for device_number in (1, 2):
            random = np.random.default_rng(device_number)
            changes = [random.normal(0.5, size=(size // device_number, *shape)) for shape in shapes]
            own = [change[rank // device_number] for change in changes]
            for wrap in (lambda cell: cell, gs.jit):
                for result, change in zip(merged(own, device_number, wrap), changes, strict=True):
                    np.testing.assert_allclose(result, tree(change), rtol=1e-5, atol=1e-6)

        # Two servers of two ranks train a line by SGD. Every other step is frozen, and is merged as well.
        gs.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
        net = nn.Dense(3, 1, weight_init="ones", bias_init="ones")
        optimizer = boost.FreezeOpt(nn.SGD(net.trainable_params(), 0.1), [net.trainable_params(), [net.bias]])
        config = {"boost": {"mode": "manual", "adasum": True}, "adasum": {"device_number": 2}}
        boost.AutoBoost("O0", config)
        step = boost.BoostTrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
        w, b = np.ones(3), np.ones(1)
        for i in range(6):
            x, y = random.normal(size=(2, 8, 3)), random.normal(size=(2, 8))
            step(*(gs.Tensor(part.reshape(4, 4, -1)[rank], gs.float32) for part in (x, y)))
            errors = 2 * (x @ w + b - y) / 8
            w = w - (0 if i % 2 else tree(0.1 * np.einsum("sn,snk->sk", errors, x)))
            b = b - tree(0.1 * errors.sum(1, keepdims=True))
        np.testing.assert_allclose([*net.weight.tolist()[0], net.bias.item()], [*w, *b], rtol=1e-4, atol=1e-5)
        say(rank)
    """
    assert sorted(said(4, ADASUM, code)) == [0, 1, 2, 3]
