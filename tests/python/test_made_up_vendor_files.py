"""Vendors' formats in files small enough to work out by hand. They need no corpus, and seed the fuzzers."""

import json
from pathlib import Path

import pytest

from command_support import analyze, figures, query, summary, warnings
from protobuf_encoder import field

pytestmark = pytest.mark.usefixtures("empty_folder")

STATS = ["correlation_id", "step_num", "hlo_op", "profile_start_time"]
START_NS = 1_700_000_000_000_000_000


def stat(name, value):
    return field(1, STATS.index(name) + 1) + field(5 if isinstance(value, str) else 4, value)


def plane(name, lines, stats=b""):
    """`lines` gives each line's events as a name, a start and a duration in microseconds, and their stats."""
    names = sorted({event[0] for events in lines.values() for event in events})
    message = field(2, name)
    for number, (title, events) in enumerate(lines.items(), 1):
        line = field(1, number) + field(2, title)
        for event, start, duration, values in events:
            times = field(1, names.index(event) + 1) + field(2, start * 10**6) + field(3, duration * 10**6)
            line += field(4, times + b"".join(field(4, stat(*item)) for item in values.items()))
        message += field(3, line)
    for table, texts in ((4, names), (5, STATS)):
        for key, text in enumerate(texts, 1):
            message += field(table, field(1, key) + field(2, field(1, key) + field(2, text)))
    return field(1, message + stats)


def write_xspace(device, lines):
    host = [("train", 0, 100, {"step_num": 3}), ("cuLaunchKernel", 5, 2, {"correlation_id": 1})]
    clock = plane("Task Environment", {}, field(6, stat("profile_start_time", START_NS)))
    Path("a.xplane.pb").write_bytes(plane("/host:CPU", {"python": host}) + plane(device, lines) + clock)
    return "a.xplane.pb"


def test_an_xspace_of_a_gpu():
    streams = {
        "Stream #7(Compute)": [("fusion.1", 10, 30, {"correlation_id": 1, "hlo_op": "fusion.1"})],
        "Stream #8(Compute)": [("ncclKernel_AllReduce", 30, 25, {})],
    }
    (rank,) = figures(write_xspace("/device:GPU:1", streams))
    times = {"compute_ns": 30_000, "communication_ns": 25_000, "overlap_ns": 10_000}
    assert rank["devices"][0].items() >= {"id": 1, **times}.items()
    assert query("a.xplane.pb", "SELECT min(start_ns) FROM kernels") == [(START_NS + 10_000,)]


def test_an_xspace_of_a_tpu_counts_no_loop_twice():
    ops = [("while.1", 10, 50, {}), ("dot.2", 10, 20, {}), ("all-reduce.3", 40, 15, {})]
    (rank,) = figures(write_xspace("/device:TPU:0", {"XLA Ops": ops, "Steps": [("3", 10, 50, {})]}))
    assert (rank["devices"][0]["compute_ns"], rank["devices"][0]["communication_ns"]) == (20_000, 15_000)


TRAFFIC = {"Transit Size(MB)": 2.0, "Transit Time(ms)": 0.5, "Bandwidth(GB/s)": 4.0}
TIMES = {"Start Timestamp(us)": 1700000000000010.5, "Elapse Time(ms)": 0.75, "Transit Time(ms)": 0.5}
TIMES |= {"Wait Time(ms)": 0.25, "Synchronization Time(ms)": 0.125}


@pytest.mark.parametrize("types", ["text", "db"])
def test_ascends_tables_of_communication_come_back_from_either_export(types):
    name = "hcom_allReduce__518_0_1@1234"
    links = {"HCCS": {**TRAFFIC, "Size Distribution": {"2.0": [1, 0.5]}}}
    entries = {
        "communication": {"Communication Time Info": TIMES, "Communication Bandwidth Info": links},
        "communication_matrix": {"0-1": {"Transport Type": "HCCS", "Op Name": "hcom_allReduce", **TRAFFIC}},
    }
    folder = Path("a_1_20240101_ascend_pt/ASCEND_PROFILER_OUTPUT")
    folder.mkdir(parents=True)
    for file, entry in entries.items():
        (folder / f"{file}.json").write_text(json.dumps({"step2": {"collective": {name: entry}, "p2p": {}}}))
    assert warnings(summary(folder)) == {}
    analyze(folder, "--type", types)
    for source in (folder, "out"):
        assert query(source, "SELECT step, duration_ns, transit_ns, wait_ns FROM collectives") == [
            (2, 750_000, 500_000, 250_000)
        ]
