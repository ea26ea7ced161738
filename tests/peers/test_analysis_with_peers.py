"""`key_averages` against PyTorch's, and `msprof-analyze` on the folders that are analysed in place."""

from pathlib import Path

import pytest
import torch

from capture_encoder import two_steps
from command_support import REPOSITORY, glassine, run, table
from glassine.profiler._averages import key_averages

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.parametrize("by_shape", [False, True])
def test_key_averages_of_a_pytorch_trace_are_pytorchs(by_shape):
    net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.Linear(16, 2))
    inputs = torch.ones(4, 8)
    with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
        for _ in range(3):
            with torch.profiler.record_function("forward"):
                loss = net(inputs).sum()
            loss.backward()
    profiler.export_chrome_trace("trace.json")

    def figures(rows):
        return sorted(
            (
                row.key,
                row.input_shapes if by_shape and any(row.input_shapes) else [],
                row.count,
                round(row.cpu_time_total * 1000),
                round(row.self_cpu_time_total * 1000),
                row.cpu_memory_usage,
                row.self_cpu_memory_usage,
            )
            for row in rows
            if row.key != "[memory]"
        )

    theirs = figures(profiler.key_averages(group_by_input_shape=by_shape))
    assert figures(key_averages("trace.json", group_by_input_shape=by_shape)) == theirs
    assert len(theirs) > 20


def test_msprof_analyze_reads_the_folders_of_our_ranks():
    for rank in (0, 1):
        two_steps(rank=rank, pid=rank).write(
            f"data/node_{rank}_20240223123131626_ascend_ms/PROF_1/host/data/a.gsc"
        )
    glassine("analyze", "data", "--in-place")
    run(REPOSITORY / ".peers/analysers/bin/msprof-analyze", "cluster", "-d", "data")
    rows = table(Path("data/cluster_analysis_output/cluster_step_trace_time.csv"))
    computing = [
        (row["Index"], row["Step"], float(row["Computing"])) for row in rows if row["Type"] == "rank"
    ]
    assert sorted(computing) == [("0", "5", 30), ("0", "6", 8), ("1", "5", 30), ("1", "6", 8)]
