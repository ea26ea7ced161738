"""The runtime under `glassine record`, and the examples."""

import csv
import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import BINARIES, COMMAND, ROOT, python_command, run

TRAINING = """
    net = nn.SequentialCell(nn.Dense(20, 30), nn.ReLU(), nn.Dense(30, 5))
    optimizer = nn.SGD(net.trainable_params())
    grad_fn = gs.grad(lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters)
    step = {wrap}(lambda x, y: optimizer(grad_fn(x, y)))
    x, y = ops.rand(8, 20), ops.zeros(8, gs.int32)
    for i in range(6):
        before = gs.runtime.counters().launches
        step(x, y)
        {mark}
    print(gs.runtime.counters().launches, gs.runtime.counters().launches - before)
"""


def table(folder, pattern):
    (path,) = folder.glob(f"PROF_*/mindstudio_profiler_output/{pattern}")
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def record(folder, wrap, mark="pass"):
    output = run(
        [COMMAND, "record", "-o", folder, "--", *python_command(TRAINING.format(wrap=wrap, mark=mark))]
    )
    return map(int, output.split())


@pytest.mark.parametrize("wrap", ["gs.jit", ""])
def test_the_tables_hold_every_launch_in_its_step(tmp_path, wrap):
    launches, per_step = record(tmp_path, wrap)
    assert len(table(tmp_path, "op_summary_*.csv")) == launches
    assert sum(int(row["Count"]) for row in table(tmp_path, "op_statistic_*.csv")) == launches

    kernels = table(tmp_path, "kernel_details.csv")
    by_step = Counter(row["Step Id"] for row in kernels)
    assert [by_step[str(step)] for step in range(1, 6)] == [per_step] * 5
    step = [row for row in kernels if row["Step Id"] == "3"]
    assert {row["Model ID"] for row in step} == {"1" if wrap else "4294967295"}
    assert sum(row["Type"] == "matmul" for row in step) == 5
    assert sum(row["Type"] == "sgd" for row in step) == 4
    first = step[0]
    assert (first["Name"], first["Input Shapes"], first["Output Shapes"]) == (
        "dense+bias_add+relu" if wrap else "dense",
        '"8,20;20,30;30"' if wrap else '"8,20;20,30"',
        '"8,30"',
    )
    bias = 30 if wrap else 0
    assert int(first["FLOPs"]) == 2 * 8 * 20 * 30 + 8 * bias
    assert int(first["Bytes"]) == 4 * (8 * 20 + 20 * 30 + 8 * 30 + bias)


def test_the_programs_own_marks_replace_the_optimizers(tmp_path):
    record(tmp_path, "gs.jit", mark="if i % 3 == 2: gs.profiler.end_step()")
    assert len(json.loads(run([COMMAND, "summary", tmp_path, "--json"]))["ranks"][0]["steps"]) == 2


@pytest.mark.parametrize("mark", ["None", "gs.profiler.end_step()"])
def test_steps_inside_one_compiled_call_keep_their_kernels(tmp_path, mark):
    record(tmp_path, f"(lambda step: gs.jit(lambda x, y: [(step(x, y), {mark}) for _ in range(3)]))")
    products = Counter(
        row["Step Id"] for row in table(tmp_path, "kernel_details.csv") if row["Type"] == "matmul"
    )
    assert products == {str(step): 5 for step in range(18)}


needs_fashion_mnist = pytest.mark.skipif(
    not Path("/usr/share/datasets/fashion-mnist").exists(), reason="dataset-fashion-mnist is not installed"
)


@needs_fashion_mnist
@pytest.mark.parametrize(
    "command",
    [[sys.executable, ROOT / "examples/fashion_mnist.py"], [BINARIES / "fashion_mnist"]],
    ids=["python", "c++"],
)
def test_the_examples_reach_86_percent(command):
    assert float(re.findall(r"test accuracy ([\d.]+)%", run(command))[-1]) >= 86


@needs_fashion_mnist
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_convolutional_example_reaches_90_percent(dtype):
    output = run([sys.executable, ROOT / "examples/fashion_cnn.py", "--dtype", dtype])
    assert float(re.findall(r"'accuracy': ([\d.]+)", output)[-1]) >= 0.9
