"""What is read from captures of every kind of event. The expected figures are worked out by hand."""

import random
import subprocess
from pathlib import Path

import pytest

from capture_encoder import ORIGIN_NS, Capture, two_steps
from command_support import GLASSINE, REPOSITORY, analyze, events_of, query, summary, table, warnings

pytestmark = pytest.mark.usefixtures("empty_folder")

KEPT = REPOSITORY / "tests/data/capture_v1_ops.gsc"
MATMUL = ("matmul", "matmul", "net.blocks.3.mlp", "model.py(12): construct")


def steps_of(path):
    sql = f"SELECT step, (start_ns - {ORIGIN_NS}) / 1000, duration_ns / 1000 FROM steps"
    return query(path, sql)


def columns(path, *names):
    return [tuple(row[name].strip() for name in names) for row in table(path)]


def test_the_kept_file_is_the_worked_example():
    assert two_steps().write("a.gsc").read_bytes() == KEPT.read_bytes()
    result = summary(KEPT)
    assert warnings(result) == {}
    assert [(rank["rank"], rank["devices"][0]["id"]) for rank in result["ranks"]] == [(3, 1)]
    assert query(KEPT, "SELECT world_size, host FROM ranks") == [(4, "node")]
    assert steps_of(KEPT) == [(5, 0, 100), (6, 100, 100)]


def test_each_kernel_leads_to_its_ops_its_cell_and_its_line():
    sql = "SELECT step, name, operators, module, source, operator, forward_operator FROM kernels"
    fused = (6, "add+relu", "relu;add", "net.act", "model.py(21): construct", "relu", None)
    expected = [(5, *MATMUL, "matmul", None), (5, *MATMUL, "matmul", "matmul"), fused]
    assert query(KEPT, sql) == expected
    assert query(KEPT, sql, "--steps", "6") == [fused]
    assert query(
        KEPT, "SELECT operator, is_main, module, source FROM kernel_operators WHERE kernel = 'add+relu'"
    ) == [
        ("add", 0, "net.head", "model.py(20): construct"),
        ("relu", 1, "net.act", "model.py(21): construct"),
    ]
    forward = "SELECT f.input_shapes, b.input_shapes FROM operators b JOIN operators f ON f.id = b.forward_id"
    assert query(KEPT, forward) == [("4,8;8,8", "8,4;4,8")]

    folder = analyze(KEPT)
    headers = ("Name", "Operators", "Cell Path", "Source Line", "Forward Operator")
    assert columns(folder / "kernel_details.csv", *headers) == [
        (*MATMUL, "N/A"),
        (*MATMUL, "matmul"),
        (*fused[1:5], "N/A"),
    ]
    assert query(folder / "trace_view.json", sql) == expected


def test_operator_details_have_stacks_cells_and_kernel_times():
    headers = ("Name", "Host Self Duration(us)", "Device Self Duration(us)", "Cell Path", "Forward Operator")
    folder = analyze(KEPT)
    assert columns(folder / "operator_details.csv", *headers) == [
        ("forward, then backward", "29.000", "0.000", "", ""),
        ("matmul", "5.000", "20.000", "net.blocks.3.mlp", ""),
        ("matmul", "5.000", "10.000", "net.blocks.3.mlp", "matmul"),
        ("gc", "5.000", "0.000", "", ""),
        ("step", "20.000", "0.000", "", ""),
        ("add", "1.000", "0.000", "net.head", ""),
        ("relu", "1.000", "8.000", "net.act", ""),
        ("graph", "40.000", "0.000", "", ""),
    ]
    assert (
        table(folder / "operator_details.csv")[2]["Call Stack"]
        == "model.py(12): construct;train.py(30): main"
    )
    assert columns(folder / "api_statistic.csv", "API Name", "Time(us)") == [("synchronize", "3.000")]
    assert columns(folder / "compilations.csv", "Step Id", "Reason") == [("6", "a new shape: [4, 8]")]
    assert query(KEPT, "SELECT step, duration_ns, reason FROM compilations") == [
        (6, 40_000, "a new shape: [4, 8]")
    ]


def test_a_kernel_with_the_times_of_its_op_is_inside_it():
    capture = Capture()
    capture.kernel("add", 1, 2)
    capture.op("add", 1, 2)
    capture.host("annotation", "outer", 1, 2)
    capture.kernel("copy", 11, 1)
    capture.cell("net.pyramid", 10, 5)
    path = capture.write("a.gsc")
    assert query(path, "SELECT operator, module, source FROM kernels") == [
        ("add", None, None),
        (None, "net.pyramid", None),
    ]
    assert query(path, "SELECT name, device_self_ns, device_total_ns FROM operators") == [
        ("outer", 0, 2000),
        ("add", 2000, 2000),
    ]


def test_columns_and_tables_appear_only_with_their_data():
    folder = analyze(REPOSITORY / "tests/data/capture_v1.gsc")
    assert list(table(folder / "kernel_details.csv")[0])[-2:] == ["FLOPs", "Bytes"]
    assert list(table(folder / "operator_details.csv")[0])[-1] == "Device Total Duration With AICore(us)"
    assert not {"l2_cache.csv", "markers.csv", "counters.csv"} & {file.name for file in folder.iterdir()}


def test_rates_and_hardware_counts():
    folder = analyze(KEPT)
    headers = ("GFLOP/s", "GB/s", "Roofline(%)", "Roofline Bound", "Cycles", "Instructions", "Cache Misses")
    # 40,000 FLOPs at 4e9 a second take 10 us, and 2,000 bytes at 1e9 a second take 2 us.
    assert columns(folder / "kernel_details.csv", *headers) == [
        ("2.000", "0.019", "50.000", "compute", "60000", "90000", "25"),
        ("4.000", "0.038", "100.000", "compute", "N/A", "N/A", "N/A"),
        ("0.008", "0.250", "25.000", "memory", "N/A", "N/A", "N/A"),
    ]
    assert columns(folder / "l2_cache.csv", "Op Name", "Hit Rate") == [("matmul", "0.750")]
    arguments = next(event for event in events_of(folder / "trace_view.json") if event.get("kind"))["args"]
    assert (arguments["GFLOP/s"], arguments["Roofline(%)"], arguments["Cycles"]) == (2, 50, 60_000)
    for source in (KEPT, folder / "trace_view.json"):
        assert query(source, "SELECT flops_per_s, roofline_share, cycles FROM kernels LIMIT 1") == [
            (2e9, 0.5, 60_000)
        ]


@pytest.mark.parametrize(
    ("kernel", "limit_us"),
    [
        ({"flops": 1000, "dtype": "float64"}, 2),
        ({"flops": 1000, "dtype": "bfloat16"}, 1),
        ({"flops": 1000, "threads": 3}, 0.25),
        ({"size": 1000}, 0.1),
        ({"size": 1001}, 1.001),
        ({"size": 9000}, 9),
    ],
)
def test_the_roofline_is_chosen_by_threads_dtype_and_size(kernel, limit_us):
    rates = {"flops_per_s/1/float32": 1e9, "flops_per_s/1/float64": 5e8, "flops_per_s/4/float32": 4e9}
    capture = Capture(metrics=1, **rates, **{"bytes_per_s/1/1000": 1e10, "bytes_per_s/1/4000": 1e9})
    capture.kernel("k", 0, 10, **kernel)
    assert query(capture.write("a.gsc"), "SELECT roofline_share FROM kernels") == [
        (pytest.approx(limit_us / 10),)
    ]


def test_missing_hardware_counters_are_explained():
    result = summary(two_steps(no_counters="perf_event_paranoid is 4").write("a.gsc"))
    assert warnings(result) == {"no_counters": 1}
    assert "perf_event_paranoid is 4" in result["warnings"][0]["message"]


def test_memory_and_counters():
    folder = analyze(KEPT)
    headers = ("Name", "Size(KB)", "Duration(us)", "Allocation Total Allocated(MB)", "Device Type")
    assert columns(folder / "operator_memory.csv", *headers) == [("matmul", "2", "60.000", "1", "CPU")]
    assert columns(folder / "memory_record.csv", "Total Allocated(MB)", "Total Reserved(MB)") == [
        ("1", "2"),
        (str(1 - 1 / 512), "2"),
    ]
    assert columns(folder / "counters.csv", "Step Id", "Group", "Name", "Unit", "Value") == [
        ("5", "cpu", "Job CPU", "%", "150"),
        ("6", "cpu", "Job CPU", "%", "50"),
    ]
    assert columns(folder / "counter_statistic.csv", "Min", "Avg", "Max") == [
        ("50.000", "100.000", "150.000")
    ]
    samples = [event["args"] for event in events_of(folder / "trace_view.json") if event["ph"] == "C"]
    assert samples == [{"Job CPU (%)": 150}, {"Job CPU (%)": 50}]


def test_sizes_over_32_bits_are_exact():
    capture = Capture()
    capture.memory(1, 5 * 2**32 + 1, 64, 5 * 2**32 + 1, 2**35)
    assert query(capture.write("a.gsc"), "SELECT bytes FROM allocations") == [(5 * 2**32 + 1,)]


def test_ranges_pair_by_id_across_threads_and_need_not_nest():
    capture = Capture()
    for number, (message, at) in enumerate(
        [('=a, "b"', 0), ("crosses a", 10), ("handed over", 40), ("never ends", 50)], 2**32
    ):
        capture.marker("start", at, message, number)
    capture.marker("end", 20, number=2**32)
    capture.marker("end", 30, number=2**32 + 1)
    capture.marker("mark", 60, "正好八个字节啊!!!", domain="data")
    capture.thread = 2
    capture.marker("end", 45, number=2**32 + 2)
    capture.marker("end", 70, number=1)
    path = capture.write("a.gsc")
    assert query(path, "SELECT name, duration_ns / 1000, is_range, domain FROM markers") == [
        ('=a, "b"', 20, 1, "default"),
        ("crosses a", 20, 1, "default"),
        ("handed over", 5, 1, "default"),
        ("never ends", 20, 1, "default"),
        ("正好八个字节啊!!!", 0, 0, "data"),
        ("end of a range", 0, 0, "default"),
    ]
    assert warnings(summary(path)) == {"unpaired_event": 2}
    assert columns(analyze(path) / "markers.csv", "Name", "Duration(us)")[0] == ('\'=a, "b"', "20.000")


@pytest.mark.parametrize(
    ("kind", "settings", "closed", "expected"),
    [
        ("program", {}, True, [(7, 5, 5), (8, 10, 10)]),
        ("program", {"after_gap": 1}, True, [(8, 10, 10)]),
        ("profiler", {}, True, [(6, 5, 5), (7, 10, 10), (8, 20, 6)]),
        ("profiler", {"after_gap": 1}, True, [(7, 10, 10), (8, 20, 6)]),
        ("profiler", {"after_gap": 1}, False, [(7, 10, 10)]),
    ],
)
def test_the_steps_at_the_ends_of_a_recording(kind, settings, closed, expected):
    capture = Capture(**settings)
    for at in (5, 15, 25):
        capture.kernel("k", at, 1)
        capture.step("optimizer", at // 10, at + 2)
    capture.step(kind, 7, 10)
    capture.step(kind, 8, 20)
    assert steps_of(capture.write("a.gsc", closed=closed)) == expected


def test_a_last_step_without_work_is_dropped():
    capture = two_steps()
    capture.counter("cpu", "Job CPU", "%", 210, 1.0)
    capture.memory(211, -8, 8, 0, 0)
    capture.host("gc", "gc", 212, 1)
    assert [step for step, *_ in steps_of(capture.write("a.gsc"))] == [5, 6]


def write_segments(**settings):
    """Twelve segments of two 10 us steps each, so that their names are not in their order."""
    capture = Capture(series="S", **settings)
    for segment in range(12):
        for step in (2 * segment, 2 * segment + 1):
            capture.kernel("k", 10 * step, 1, ops=[10 * step - 8])
            capture.op(f"op{step + 1}", 10 * step + 2, 1)
            capture.step("program", step, 10 * step + 10)
        capture.write(f"run/capture_4242_ABCDEFGH.{segment}.gsc", segment=segment)


def test_segments_merge_and_lost_ones_leave_gaps():
    write_segments()
    assert steps_of("run") == [(step, 10 * step, 10) for step in range(24)]
    assert query("run", "SELECT operator, stream FROM kernels WHERE step = 2") == [("op2", 0)]
    for segment in (0, 5):
        Path(f"run/capture_4242_ABCDEFGH.{segment}.gsc").unlink()
    Path("run/copy.gsc").write_bytes(Path("run/capture_4242_ABCDEFGH.7.gsc").read_bytes())
    assert [step for step, *_ in steps_of("run")] == [*range(3, 10), *range(13, 24)]
    assert query("run", "SELECT count(*), count(step) FROM kernels") == [(20, 18)]
    assert warnings(summary("run")) == {}


def test_only_the_last_moments_are_kept_where_that_was_asked():
    write_segments(keep_last_ns=35_000)
    assert steps_of("run") == [(21, 210, 10), (22, 220, 10), (23, 230, 10)]
    assert query("run", "SELECT count(*) FROM kernels") == [(3,)]


def test_ranks_and_cycles_form_runs():
    def write(job, rank, first_step, started):
        capture = Capture(pid=100 * job + rank, rank=rank, world_size=2, series=first_step)
        capture.step("profiler", first_step, started)
        capture.kernel(f"job{job}", started + 1, 1)
        folder = f"data/node_{job}{rank}_{first_step}_ascend_ms/PROF_000001_1_A/host/data"
        capture.write(f"{folder}/capture_1_ABCDEFGH_rank_{rank}.gsc", started=started)

    for job, first_step, started in [(1, 5, 0), (1, 15, 100), (2, 5, 1000), (2, 15, 1100)]:
        for rank in (0, 1):
            write(job, rank, first_step, started)
    sql = "SELECT rank, step, name FROM kernels"
    assert query("data", sql) == [(rank, step, "job2") for rank in (0, 1) for step in (5, 15)]
    assert query("data", sql, "--capture", "2") == [
        (rank, step, "job1") for rank in (0, 1) for step in (5, 15)
    ]


def test_ranks_may_share_a_folder():
    for rank in (0, 1):
        two_steps(rank=rank, pid=rank + 10).write(f"PROF_1/host/data/{rank}.gsc")
    Capture(pid=9).write("PROF_1/host/data/launcher.gsc")
    assert query("PROF_1", "SELECT rank, count(*) FROM kernels GROUP BY 1") == [(0, 3), (1, 3)]


def test_senseless_events_never_crash_or_hang_the_reader():
    """Checksums keep most damage from the reader, so this damages the events before they are summed."""
    draws, timelines = random.Random(5), []
    for _ in range(40):
        capture = two_steps(keep_last_ns=draws.choice([0, 150_000]))

        def spoil(data):
            spoilt = bytearray(data)
            if draws.random() < 0.2:
                spoilt[draws.randrange(len(data))] = draws.choice([0, 1, 5, 8, 127, 255])
            return bytes(spoilt)

        capture.threads = {
            thread: [spoil(slots) for slots in events] for thread, events in capture.threads.items()
        }
        capture.sites = {spoil(fields): number for fields, number in capture.sites.items()}
        command = [GLASSINE, "analyze", capture.write("a.gsc"), "-o", "out", "--type", "text,db"]
        result = subprocess.run(command, capture_output=True, timeout=20, check=False)
        assert result.returncode == 0, result.stderr
        timelines += [events_of(path) for path in Path("out").rglob("trace_view.json")]
    assert len(timelines) > 30


def test_the_kept_file_of_version_2():
    path = REPOSITORY / "tests/data/capture_v2.gsc"
    assert query(
        path, "SELECT step, operator, forward_operator, module FROM kernels WHERE type = 'matmul'"
    ) == [(step, *row) for step in (1, 2) for row in [("dense", None, "net.0"), ("matmul", "dense", "net.0")]]
    assert query(path, "SELECT name, domain FROM markers") == [("a mark, 模型", "io")] * 2
    assert query(path, "SELECT DISTINCT source FROM kernels WHERE type = 'matmul'") == [
        ("<string>(6): <module>",)
    ]
    assert warnings(summary(path)) == {}
