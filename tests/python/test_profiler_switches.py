"""Profiles of programs that do not ask for them, and the API inside `glassine record`."""

import json
from pathlib import Path

import numpy as np
import pytest

import glassine as gs
from command_support import GLASSINE
from glassine import nn
from glassine.profiler import DynamicProfilerMonitor, ProfilerWarning
from profiler_support import column, cycles, python, rows, sizes_of_work, tables, work

pytestmark = pytest.mark.usefixtures("empty_folder")

CONFIG = Path("config/profiler_config.json")


def ask(**values):
    CONFIG.parent.mkdir(exist_ok=True)
    CONFIG.write_text(json.dumps(values))


def test_ms_profiler_options():
    options = {"start": True, "output_path": "out", "activities": ["CPU", "NPU"], "profiler_level": "Level1"}
    python("work(9)", MS_PROFILER_OPTIONS=json.dumps(options | {"aic_metrics": "PipeUtilization"}))
    assert sizes_of_work(*cycles()) == [("", 9)]
    assert column("out", "SELECT count(roofline_share) FROM kernels WHERE name = 'exp'") == [1]
    python("work(9)", MS_PROFILER_OPTIONS='{"output_path": "off"}')
    assert not Path("off").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{start: true}", "not valid JSON"),
        ("[]", "no JSON object"),
        ('{"start": "yes"}', "'start'"),
        ('{"start": true, "with_stacks": true}', "no option 'with_stacks'"),
    ],
)
def test_bad_ms_profiler_options_stop_the_import(text, complaint):
    last_line = python("", status=1, MS_PROFILER_OPTIONS=text).stderr.splitlines()[-1]
    assert "MS_PROFILER_OPTIONS" in last_line
    assert complaint in last_line


def test_the_monitor_follows_its_file():
    monitor = DynamicProfilerMonitor("config", "out", poll_interval=0)
    assert json.loads(CONFIG.read_text())["start_step"] == -1
    edits = {
        1: lambda: ask(start_step=3, stop_step=4, analyse=True),
        5: lambda: CONFIG.write_text('{"start_step": 7, "sto'),
        6: lambda: ask(start_step=7, stop_step=7, profiler_level="Level9"),
        7: lambda: ask(start_step=2, stop_step=3),
        8: CONFIG.unlink,
        9: lambda: CONFIG.write_text(
            '{"start_step": 9, "stop_step": 11, "analyse_mode": 0}', encoding="utf-16"
        ),
    }
    with pytest.warns(ProfilerWarning) as caught:
        for step in range(1, 14):
            edits.get(step, lambda: None)()
            work(100 + step)
            monitor.step()
    complaints = [
        "not valid JSON",
        "'profiler_level'",
        "none is recorded",
        "cannot be read",
        "the rest are recorded",
    ]
    assert [text in str(warning.message) for text, warning in zip(complaints, caught, strict=True)] == [
        True
    ] * 5
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "rank0_start3_stop4",
        "rank0_start9_stop11",
    ]
    assert sizes_of_work(*cycles("out/rank0_start3_stop4")) == [("3", 103), ("4", 104)]
    assert sizes_of_work(*cycles("out/rank0_start9_stop11")) == [("10", 110), ("11", 111)]


def test_a_bad_option_in_the_file_is_an_error_before_the_job():
    ask(start_step=5, stop_step=2)
    with pytest.raises(ValueError, match="'start_step'"):
        DynamicProfilerMonitor("config", "out")


def test_the_monitor_as_a_callback():
    ask(start_step=1, stop_step=2)
    monitor = DynamicProfilerMonitor("config", "out")
    work(1)
    net = nn.Dense(2, 1)
    data = gs.dataset.NumpySlicesDataset((np.ones((8, 2), np.float32), np.ones((8, 1), np.float32))).batch(2)
    gs.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data, callbacks=[monitor])
    (folder,) = cycles("out/rank0_start1_stop2")
    assert tables(folder) == set()
    assert column(folder, "SELECT step FROM operators WHERE name IN ('dense', 'exp')") == [1, 2]


TRAINING = """
    weight = gs.Parameter(gs.ops.ones(1))
    optimizer = gs.nn.SGD([weight])

    @{wrapper}
    def step(rows):
        result = gs.ops.exp(gs.ops.ones(1).broadcast_to((rows,)))
        optimizer([gs.ops.ones(1)])
        return result

    for number in range(8):
        step(100 + number)
        {after}
"""


@pytest.mark.parametrize(
    ("wrapper", "after"),
    [("(lambda f: f)", ""), ("gs.jit", ""), ("gs.jit", "end_step()"), ("gs.jit", "dynamic_profile.step()")],
)
def test_prof_config_path_finds_the_steps_itself(wrapper, after):
    ask(
        start_step=3,
        warmup=1,
        active=2,
        prof_dir="out",
        analyse=True,
        experimental_config={"export_type": "text"},
    )
    python(TRAINING.format(wrapper=wrapper, after=after), PROF_CONFIG_PATH="config")
    steps = (
        "SELECT step FROM kernel_operators o JOIN kernels k ON k.id = o.kernel_id WHERE o.operator = 'exp'"
    )
    assert column(*cycles(), steps) == [4, 5]
    assert [
        size
        for size in (104, 105)
        if str(size) not in (cycles()[0] / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").read_text()
    ] == []


def test_only_the_listed_ranks_record():
    ask(start_step=-1, prof_dir="out", is_rank=True, rank_list=[1])
    for rank in "01":
        python(TRAINING.format(wrapper="gs.jit", after=""), PROF_CONFIG_PATH="config", RANK=rank)
    assert rows(*cycles(), "SELECT rank, step FROM steps") == [(1, 0)]


def test_the_api_inside_record_takes_its_part_and_says_so():
    result = python(
        """
        work(1)
        with profile(on_trace_ready=tensorboard_trace_handler("out")):
            work(2)
        work(3)
        """,
        *(GLASSINE, "record", "-o", "outer", "--"),
    )
    assert result.stderr.count("this profiler takes the events") == 1
    assert sizes_of_work(*cycles()) == [("", 2)]
    assert column("outer", "SELECT bytes FROM kernels WHERE name = 'exp'") == [4 + 4 * 1, 4 + 4 * 3]


def record(code, *flags):
    """The `rows` of each `work` that is recorded, with its step."""
    python(code, GLASSINE, "record", "-o", "outer", *flags, "--")
    return rows("outer", "SELECT bytes / 4 - 1, step FROM kernels WHERE name = 'exp'")


@pytest.mark.parametrize(("window", "steps"), [("0-1", [0, 1]), ("3-4", [3, 4]), ("6-", [6, 7])])
def test_record_keeps_a_window_of_steps(window, steps):
    kept = record("for step in range(8): work(100 + step); end_step()", "--steps", window)
    assert kept == [(100 + step, step) for step in steps]
    assert column("outer", "SELECT step FROM steps") == steps
    assert rows("outer", "SELECT code FROM warnings") == []


def test_record_keeps_a_window_of_time():
    job = """
        import os, time
        options = dict(line.split("=") for line in os.environ["GLASSINE_CAPTURE_OPTIONS"].split())
        for size, moment in [(1, 0), (2, options["begin_ns"]), (3, options["end_ns"])]:
            time.sleep(max(0, int(moment) - time.monotonic_ns()) / 1e9)
            before = time.monotonic_ns()
            work(size)
            moments = (before, time.monotonic_ns())
            window = range(int(options["begin_ns"]), int(options["end_ns"]))
            print(*(ns in window for ns in moments), file=open("in", "a"))
    """
    kept = [size for size, _ in record(job, "--delay", "1.5", "--duration", "1.5")]
    # On a slow machine a call can straddle an end of the window, and may then go either way.
    for size, inside in enumerate(Path("in").read_text().splitlines(), 1):
        assert str(size in kept) in inside
    assert 3 not in kept


def test_a_change_of_the_file_ends_the_capture_under_way():
    ask(start_step=2, stop_step=10**6, analyse=True)
    monitor = DynamicProfilerMonitor("config", "out", poll_interval=0)
    for step in range(1, 7):
        if step == 3:
            ask(start_step=5, stop_step=5, analyse=True)
        work(100 + step)
        monitor.step()
    assert [sizes_of_work(folder) for folder in sorted(Path("out").glob("*/*"))] == [
        [("2", 102), ("3", 103)],
        [("5", 105)],
    ]


@pytest.mark.parametrize("start", [2, 5])
def test_end_step_overrules_several_optimizers(start):
    ask(start_step=start, active=2, prof_dir="out", analyse=True)
    after = "optimizer([weight]); optimizer([weight]); end_step()"
    python(TRAINING.format(wrapper="(lambda f: f)", after=after), PROF_CONFIG_PATH="config")
    assert sizes_of_work(*cycles()) == [(str(step), 100 + step) for step in (start, start + 1)]
