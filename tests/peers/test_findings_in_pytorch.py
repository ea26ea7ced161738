"""Faults planted in real PyTorch jobs on the CPU."""

import sys
from pathlib import Path

import pytest
import torch
from test_record_frameworks import WITH_LOOPBACK
from torch.utils.flop_counter import FlopCounterMode

from command_support import glassine, query
from diagnosis_support import findings, record_fault

pytestmark = pytest.mark.usefixtures("empty_folder")

FAULTS = [
    ("data_loading", "data_loading", ("--with-stack",)),
    ("tiny_operators", "host_bound", ()),
    ("garbage_collection", "garbage_collection", ()),
    ("recompilation", "recompilation", ()),
    ("copies", "copies", ("--with-stack",)),
    ("memory_growth", "memory_growth", ("--profile-memory", "--with-stack")),
    ("fusible_sequence", "fusible_sequence", ()),
    ("precision", "precision", ("--record-shapes",)),
    ("outlier_step", "outlier_step", ()),
    ("oversubscription", "oversubscription", ()),
]


@pytest.mark.parametrize(("fault", "kind", "flags"), FAULTS, ids=[case[0] for case in FAULTS])
def test_a_planted_fault_is_found(fault, kind, flags):
    found = findings(record_fault("pytorch", fault, *flags, steps=7))
    assert kind in found
    if "--with-stack" in flags:
        assert "faulty_job.py(" in found[kind]["source"]


def test_a_healthy_run_has_none_of_them_unless_the_peak_is_out_of_reach():
    folder = record_fault("pytorch", "none", "--record-shapes", "--profile-memory", steps=12)
    assert set(findings(folder)) <= {"outlier_step"}  # A busy machine can hold up a step.
    assert "low_roofline" in findings(folder, "--peak-tflops", "100")


def test_a_slow_rank_and_small_messages_over_gloo():
    Path("job.py").write_text("""
import time, torch, torch.distributed as dist
dist.init_process_group("gloo")
net = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    with torch.profiler.record_function("write_logs"):
        time.sleep(0.1 * dist.get_rank())
    net(torch.ones(8)).sum().backward()
    for _ in range(200):
        dist.all_reduce(net.bias.grad)
    optimizer.step()
""")
    alone = ["unshare", "-rn", sys.executable, "-c", WITH_LOOPBACK]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    glassine("record", "-o", "out", "--record-shapes", *alone, *torchrun, "job.py")
    found = findings("out")
    assert (found["slow_rank"]["rank"], "write_logs" in found["slow_rank"]["evidence"]) == (1, True)
    assert "200 collectives" in found["small_messages"]["evidence"]


def test_flops_equal_pytorchs_own_count():
    def work():
        images = torch.ones(2, 6, 17, 19, requires_grad=True)
        maps = torch.nn.functional.conv2d(
            images, torch.ones(8, 6, 3, 5, requires_grad=True), None, (2, 1), (1, 0), (1, 2)
        )
        maps = torch.nn.functional.conv_transpose2d(maps, torch.ones(8, 3, 2, 2, requires_grad=True), None, 2)
        (maps.flatten(2) @ torch.ones(2, maps[0, 0].numel(), 7, requires_grad=True)).sum().backward()

    with FlopCounterMode(display=False) as counter:
        work()
    with torch.profiler.profile(record_shapes=True) as profiler:
        work()
    profiler.export_chrome_trace("trace.json")
    expected = {
        str(op).replace(".", "::"): flops for op, flops in counter.get_flop_counts()["Global"].items()
    }
    assert dict(query("trace.json", "SELECT operator, sum(flops) FROM roofline GROUP BY 1")) == expected


def test_attention_on_the_cpu_is_counted_in_both_passes():
    heads = torch.ones(2, 4, 32, 16, requires_grad=True)
    with torch.profiler.profile(record_shapes=True) as profiler:
        torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True).sum().backward()
    profiler.export_chrome_trace("trace.json")
    product = 2 * (2 * 4) * 32 * 32 * 16 / 2  # Half of one, for the mask. The passes have two and five.
    rows = query("trace.json", "SELECT flops FROM roofline WHERE operator LIKE '%attention%' ORDER BY 1")
    assert rows == [(2 * product,), (5 * product,)]
