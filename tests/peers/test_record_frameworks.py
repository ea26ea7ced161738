"""`glassine record` on scripts of other frameworks that know nothing of it."""

import sys
from collections import Counter
from pathlib import Path

import pytest

from command_support import REPOSITORY, glassine, query, run, summary, table, warnings

pytestmark = pytest.mark.usefixtures("empty_folder")

MINDSPORE = REPOSITORY / ".peers/mindspore/bin/python"

# Step n has a batch of n + 1, so that its shapes tell which it is.
PYTORCH = """
import torch
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
def train(steps, net=net):
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 4)
    for step in range(steps):
        with torch.profiler.record_function("iteration"):
            loss = net(torch.randn(step + 1, 8)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    print(loss.item())
"""
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
"""


def record(script, *flags, python=sys.executable, **options):
    Path("job.py").write_text(script)
    return glassine("record", "-o", "out", *flags, python, "job.py", **options)


def output(pattern="op_summary_*.csv"):
    (path,) = Path("out").glob(f"PROF_*/mindstudio_profiler_output/{pattern}")
    return table(path)


def counts(column="Op Name"):
    return Counter(row[column] for row in output())


def steps(path="out"):
    result = summary(path)
    assert warnings(result) == {}
    return [[step["step"] for step in rank["steps"]] for rank in result["ranks"]]


# Each script, its recorded steps, and an operator with its count.
WAYS = {
    "inference": ("for _ in range(6): net(torch.ones(8))", [2, 3, 4], "aten::tanh", 4),
    "no model": ("x = torch.ones(4, 4)\nfor _ in range(7): x @ x", [], "aten::matmul", 7),
    "no optimizer": ("for _ in range(4): net[1](net[0].bias.sin()).sum().backward()", [2, 3], "aten::sin", 2),
    "traced and evaluated first": (
        "for _ in range(5): torch.jit.trace(net, torch.ones(8)), net(torch.ones(8))\ntrain(4)",
        [2, 3],
        "aten::tanh_backward",
        2,
    ),
    "thread": ("import threading\nthreading.Thread(target=train, args=[4]).start()", [2, 3], "aten::tanh", 2),
    "fork": ("torch.multiprocessing.Process(target=train, args=[4]).start()", [2, 3], "aten::tanh", 2),
    "compiled": (
        "train(5, torch.compile(net, backend='eager', fullgraph=True, dynamic=True))",
        [2, 3, 4],
        "aten::tanh",
        3,
    ),
}


class TestPyTorch:
    def test_the_default_window_leaves_the_job_as_it_was(self):
        result = record(PYTORCH + "train(15)", "--record-shapes", "--profile-memory", "--with-stack")
        assert result.stdout == run(sys.executable, "job.py").stdout
        assert "steps 2-11 of PyTorch" in result.stderr
        assert "warning" not in result.stderr.lower()
        assert steps() == [list(range(2, 12))]
        assert counts()["aten::linear"] == 20
        rows = [row for row in output("kernel_details.csv") if row["Name"] == "aten::tanh"]
        assert [(row["Step Id"], row["Input Shapes"]) for row in rows] == [
            (str(step), f'"{step + 1},16"') for step in range(2, 12)
        ]
        assert output("operator_memory.csv")
        assert query("out", "SELECT count(*) FROM spans WHERE role = 'frame'") != [(0,)]
        assert {path.stat().st_mode & 0o777 for path in Path("out").rglob("*")} == {0o750, 0o640}

    def test_two_ranks_under_torchrun(self):
        script = """
torch.distributed.init_process_group("gloo")
train(5, torch.nn.parallel.DistributedDataParallel(net))
torch.distributed.destroy_process_group()
"""
        Path("job.py").write_text(PYTORCH + script)
        # In a network of its own, where torchrun's store can listen on nothing but loopback.
        alone = ["unshare", "-rn", sys.executable, "-c", WITH_LOOPBACK]
        torchrun = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
        ]
        result = glassine("record", "-o", "out", "--steps=1-3", *alone, *torchrun, "job.py")
        assert result.stderr.count("of PyTorch;") == 2
        assert steps() == [[1, 2, 3]] * 2
        for rank, folder in enumerate(sorted(Path("out").iterdir())):
            assert [path.name.split("_", 3)[3] for path in folder.glob("host/*/*")] == [
                f"rank_{rank}_device_{rank}.pt.trace.json"
            ]
            names = Counter(row["Op Name"] for row in table(next(folder.rglob("op_summary_*.csv"))))
            assert (names["aten::tanh"], names["gloo:all_reduce"]) == (3, 3)

    @pytest.mark.parametrize(("script", "found", "operator", "count"), WAYS.values(), ids=WAYS)
    def test_finds_the_steps(self, script, found, operator, count):
        record(PYTORCH + script)
        assert steps() == [found]
        assert counts()[operator] == count

    def test_workers_leave_nothing_and_optimizers_share_a_step(self):
        script = """
optimizers = [torch.optim.SGD(layer.parameters(), lr=0.1) for layer in (net[0], net[2])]
for epoch in range(2):
    for x in torch.utils.data.DataLoader(torch.ones(3, 8), num_workers=1):
        for optimizer in optimizers:
            net(x).sum().backward()
            optimizer.step()
"""
        record(PYTORCH + script, "--steps=1-4")
        assert steps() == [[1, 2, 3, 4]]
        assert counts()["aten::tanh"] == 8

    def test_the_scripts_own_profiler_wins(self):
        script = """
with torch.profiler.profile() as profiler:
    train(4)
print(sum(event.name == "aten::tanh" for event in profiler.events()))
"""
        result = record(PYTORCH + script)
        assert result.stdout.split()[-1] == "4"
        assert result.stderr.count("runs PyTorch's profiler itself") == 1
        assert list(Path("out").iterdir()) == []

    def test_a_glassine_script_that_imports_torch_gives_our_capture(self):
        script = """
import torch
data = torch.ones(4, 4).tanh()
import glassine as gs
x = gs.Tensor(torch.nn.Linear(4, 4)(data).detach().numpy())
print((x @ x).asnumpy())
"""
        record(script)
        assert [path.suffix for path in Path("out").glob("*/host/*/*")] == [".gsc"]
        assert counts("OP Type")["matmul"] == 1


JAX = """
import jax, jax.numpy as jnp
jax.config.update("jax_num_cpu_devices", 2)  # Refused once a backend runs.
def loss(w, x):
    return jnp.tanh(x @ w).sum()
w, x = jnp.ones((64, 64)), jnp.ones((64, 64))
"""


class TestJax:
    def test_a_step_is_a_compiled_call_that_differentiates(self):
        script = """
import copy, functools, inspect
@functools.partial(jax.jit, donate_argnums=0)
def update(w, x):
    return w - 0.1 * jax.grad(loss)(w, x)
class Model:
    @jax.jit(static_argnums=0)
    def prepare(self, x):
        return x + 1
for _ in range(4):
    x = Model().prepare(x)
for _ in range(14):
    w = update(w, Model().prepare(x))
print(w.sum(), update.__name__, inspect.signature(update), isinstance(update, jax.stages.Wrapped))
print(update.lower(w, x).out_info, copy.copy(update)(w, x).sum())
"""
        result = record(JAX + script, "--profile-memory")
        assert result.stdout == run(sys.executable, "job.py").stdout
        assert "JAX's profiler cannot follow --profile-memory" in result.stderr
        assert steps() == [list(range(2, 12))]
        per_step = Counter(row["Step Id"] for row in output("kernel_details.csv"))
        assert per_step.keys() == set(map(str, range(2, 12)))
        assert len(set(per_step.values())) == 1
        assert any("dot" in name or "fusion" in name for name in counts())

    @pytest.mark.parametrize(
        ("script", "found"),
        [
            ("for _ in range(4): w = w - jax.grad(loss)(w, x)", [2, 3]),
            ("f = jax.jit(loss)\nfor _ in range(5): f(w, x)", [2, 3]),
            ("print(loss(w, x))", []),
        ],
        ids=["eager", "inference", "no model"],
    )
    def test_finds_the_steps(self, script, found):
        record(JAX + script)
        assert steps() == [found]
        assert any("dot" in name or "fusion" in name for name in counts())

    def test_the_scripts_own_profiler_wins(self):
        result = record(JAX + "with jax.profiler.trace('log'): loss(w, x).block_until_ready()")
        assert "runs JAX's profiler itself" in result.stderr
        assert summary("log")["ranks"][0]["kernels"]


MINDSPORE_TRAINING = """
import mindspore as ms, numpy as np
from mindspore import nn
ms.set_context(mode=ms.{mode})
ms.set_seed(0)
net = nn.SequentialCell(nn.Dense(8, 16), nn.Tanh(), nn.Dense(16, 1))
optimizer = nn.SGD(net.trainable_params(), 0.1)
x, y = np.ones((4, 8), "f"), np.ones((4, 1), "f")
"""
OWN_LOOP = """
def forward(x):
    return net(x).sum()
gradient = ms.value_and_grad(forward, None, optimizer.parameters)
{decorator}
def step(x):
    loss, gradients = gradient(x)
    optimizer(gradients)
    return loss
for _ in range(6):
    step(ms.Tensor(x))
"""
MODEL = """
data = ms.dataset.NumpySlicesDataset((np.stack([x] * 6), np.stack([y] * 6)), shuffle=False)
ms.Model(net, nn.MSELoss(), optimizer).train(1, data)
"""


@pytest.mark.parametrize(
    ("mode", "loop", "flags", "found"),
    [
        ("PYNATIVE_MODE", OWN_LOOP.format(decorator=""), [], [2, 3, 4, 5]),
        ("PYNATIVE_MODE", OWN_LOOP.format(decorator="@ms.jit"), ["--steps=1-3"], [1, 2, 3]),
        ("GRAPH_MODE", MODEL, ["--steps=3-4"], [3, 4]),
    ],
    ids=["eager", "jit", "Model"],
)
def test_mindspore(mode, loop, flags, found):
    result = record(MINDSPORE_TRAINING.format(mode=mode) + loop, *flags, python=MINDSPORE)
    assert result.stdout == ""
    assert steps() == [found]
    assert counts("OP Type")["Tanh"] == len(found)
    assert [int(row["Step Id"]) for row in output("kernel_details.csv") if row["Type"] == "Tanh"] == found
