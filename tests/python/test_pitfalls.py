"""Faults that users report of other runtimes and profilers, where no test of a feature meets them already."""

import json
import sys
from pathlib import Path

import pytest

import glassine as gs
from command_support import (
    analyze,
    figures,
    kernel,
    query,
    span,
    summary,
    table,
    training,
    warnings,
    write_trace,
)
from glassine import ops
from support import run, run_python

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_a_trace_at_xlas_cap_of_events_says_so():
    names = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/host:CPU"}}]
    event = json.dumps({"ph": "X", "pid": 1, "tid": 1, "ts": 1, "dur": 0, "name": "a"})
    for count, expected in ((999_000, None), (1_000_000, 1)):
        Path("a.trace.json").write_text(
            f'{{"traceEvents": {json.dumps(names)[:-1]}, {",".join([event] * count)}]}}'
        )
        assert warnings(summary("a.trace.json")).get("event_limit") == expected


def test_a_profilers_own_buffer_requests_are_not_the_jobs_work():
    request = span("Activity Buffer Request", 1_700_000_000_000_130, 60, "overhead", pid=-1, tid=0)
    with_request = write_trace("with.json", [*training([0, 1, 2]), request])
    assert figures(with_request) == figures(write_trace("without.json", training([0, 1, 2])))
    assert query(with_request, "SELECT duration_ns FROM spans WHERE category = 'overhead'") == [(60_000,)]


def test_kernels_without_their_launches_still_fill_the_tables():
    events = [event for event in training([0, 1]) if event["cat"] != "cuda_runtime"]
    folder = analyze(write_trace("t.json", events))
    assert [row["Duration(us)"] for row in table(folder / "kernel_details.csv")] == ["10.000"] * 2
    assert query("t.json", "SELECT count(*), count(launch_id) FROM spans WHERE kind = 'compute'") == [(2, 0)]


def test_hidden_communication_is_told_beside_the_exposed():
    events = [kernel("gemm", 0, 90), kernel("ncclKernel_AllReduce", 80, 12, stream=8)]
    (device,) = figures(write_trace("t.json", events))[0]["devices"]
    assert (device["communication_ns"], device["overlap_ns"]) == (12_000, 10_000)


def test_a_daemon_process_can_record_and_analyse():
    Path("job.py").write_text("""if True:
        import multiprocessing
        import glassine as gs

        def work():
            with gs.profiler.profile(on_trace_ready=gs.profiler.tensorboard_trace_handler("out")):
                gs.ops.ones(3) + 1

        worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        worker.start()
        worker.join()
    """)
    run([sys.executable, "job.py"])
    assert list(Path("out").rglob("kernel_details.csv"))


def test_fusion_starts_no_compiler_and_needs_none():
    code = """
        import resource
        x = ops.ones(100)
        print(gs.jit(lambda x: (ops.sigmoid(x * 0) * x).sum())(x), gs.runtime.counters().kernels_compiled > 0)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """
    assert run_python(code, PATH="/nowhere", GLASSINE_CACHE_DIR=Path("cache").resolve()) == "50.0 True\n0\n"


@pytest.mark.parametrize("dtype", [gs.bfloat16, gs.float16])
def test_a_large_product_of_16_bit_ones_is_exact(dtype):
    ones = ops.ones((1024, 4096), dtype)
    assert ((ones @ ones.T).float() == 4096).all()


def test_sql_is_not_cut_at_a_zero_byte():
    with pytest.raises(ValueError, match="zero byte"):
        gs.profiler.load(write_trace("t.json", training([0]))).query("SELECT name FROM kernels\0 WHERE 0")
