"""`profile` and `Profiler`: cycles, options and what they leave on disk."""

import json
import os
import re
import sqlite3
import stat
import threading
import warnings
from pathlib import Path

import pytest

import glassine as gs
from glassine.profiler import (
    AiCMetrics,
    AicoreMetrics,
    ExportType,
    ProfilerAction,
    ProfilerActivity,
    ProfilerLevel,
    ProfilerWarning,
    _ExperimentalConfig,
    profile,
    schedule,
    tensorboard_trace_handler,
)
from profiler_support import Net, column, cycles, kernel_rows, python, rows, sizes_of_work, tables, work

pytestmark = pytest.mark.usefixtures("empty_folder")


def to_out(**options):
    return tensorboard_trace_handler("out", **options)


def run_steps(profiler, count):
    with profiler:
        for step in range(count):
            work(100 + step)
            profiler.step()
    return profiler


def test_ten_calls_leave_exactly_the_sixth(mode):
    net = mode(Net())
    launches = []
    plan = schedule(wait=0, warmup=0, active=1, repeat=1, skip_first=5)
    with profile(schedule=plan, on_trace_ready=to_out()) as profiler:
        for call in range(10):
            before = gs.runtime.counters().launches
            net(gs.ops.ones((11 + call, 8))).asnumpy()
            launches.append(gs.runtime.counters().launches - before)
            profiler.step()
    (folder,) = cycles()
    kernels = kernel_rows(folder)
    assert len(kernels) == launches[5]
    assert {row["Step Id"] for row in kernels} == {"5"}
    batch_sizes = {size for row in kernels for size in re.findall(r"(\d\d),8", row["Input Shapes"])}
    assert batch_sizes == {"16"}


def test_the_references_worked_schedule():
    plan = schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1)
    assert "".join(str(plan(step).value) for step in range(11)) == "00123012300"
    assert ProfilerAction.WARM_UP is ProfilerAction.WARMUP
    run_steps(profile(schedule=plan, on_trace_ready=to_out()), 11)
    assert [sizes_of_work(folder) for folder in cycles()] == [
        [("3", 103), ("4", 104)],
        [("7", 107), ("8", 108)],
    ]


def test_a_cycle_that_the_last_step_opens_leaves_nothing():
    profiler = run_steps(profile(schedule=schedule(wait=0, active=2), on_trace_ready=to_out()), 4)
    assert [len(sizes_of_work(folder)) for folder in cycles()] == [2, 2]
    assert profiler.folder == str(cycles()[-1].absolute())


def test_stop_saves_a_cycle_that_is_under_way():
    run_steps(profile(schedule=schedule(wait=1, active=5), on_trace_ready=to_out()), 3)
    assert sizes_of_work(*cycles()) == [("1", 101), ("2", 102)]


def test_steps_without_a_schedule():
    run_steps(profile(on_trace_ready=to_out()), 2)
    assert sizes_of_work(*cycles()) == [("0", 100), ("1", 101)]


def test_a_schedule_that_never_records_says_so():
    with pytest.warns(ProfilerWarning, match="before its schedule recorded"):
        profiler = run_steps(profile(schedule=schedule(wait=9, active=1), on_trace_ready=to_out()), 3)
    assert cycles() == []
    with pytest.raises(RuntimeError, match="no cycle"):
        profiler.key_averages()


def test_start_and_stop_repeat_without_leaking():
    def holdings():
        return (
            len(os.listdir("/proc/self/fd")),
            len(os.listdir("/proc/self/task")),
            Path("/proc/self/maps").read_text().count(".gsc"),
        )

    config = _ExperimentalConfig(host_sys=["cpu"])
    profiler = profile(
        start_profile=False, on_trace_ready=to_out(analyse_flag=False), experimental_config=config
    )
    work(7)
    before = holdings()
    for _ in range(200):
        profiler.start()
        work(7)
        profiler.stop()
        work(8)
    assert all(now <= then for now, then in zip(holdings(), before, strict=True))
    assert len(cycles()) == 200
    assert tables(cycles()[0]) == set()
    gs.profiler.analyse("out")
    assert all(sizes_of_work(folder) == [("", 7)] for folder in cycles())


def test_start_profile_starts_and_an_explicit_start_begins_anew():
    first = profile(on_trace_ready=to_out())
    work(1)
    first.stop()
    second = profile(on_trace_ready=to_out())
    work(2)
    second.start()
    work(3)
    with pytest.warns(ProfilerWarning, match="running already"):
        second.start()
    second.stop()
    second.step()
    assert [sizes_of_work(folder) for folder in cycles()] == [[("", 1)], [("", 3)]]


def test_the_older_profiler():
    profiler = gs.Profiler(output_path="out", profiler_level=ProfilerLevel.Level0, record_shapes=True)
    for step in range(4):
        work(100 + step)
        profiler.step()
    profiler.analyse(pretty=True, step_list=[2, 3])
    (folder,) = cycles()
    assert sizes_of_work(folder) == [("1", 101), ("2", 102)]
    assert "\n  " in (folder / "ASCEND_PROFILER_OUTPUT/trace_view.json").read_text()
    gs.Profiler.offline_analyse("out")
    assert len(sizes_of_work(folder)) == 4


def test_analysis_in_the_background_ends_before_the_program():
    python(
        """
        handler = tensorboard_trace_handler("out", async_mode=True)
        with profile(schedule=schedule(wait=0, active=1), on_trace_ready=handler) as p:
            for step in range(5):
                work(100 + step)
                p.step()
        forgotten = profile(on_trace_ready=tensorboard_trace_handler("out", async_mode=True))
        work(7)
        del forgotten
        """
    )
    assert [sizes_of_work(folder)[0][1] for folder in cycles()] == [100, 101, 102, 103, 104, 7]


def test_handlers_of_the_users():
    seen = []

    def handler(profiler):
        seen.append(
            (profiler.step_num, sum(row.count for row in profiler.key_averages() if row.key == "exp"))
        )
        profiler.export_chrome_trace(f"trace_{profiler.step_num}.json")
        tensorboard_trace_handler("out", worker_name="node_1")(profiler)

    run_steps(profile(schedule=schedule(wait=1, active=2, repeat=2), on_trace_ready=handler), 6)
    assert seen == [(3, 2), (6, 2)]
    assert "exp" in Path("trace_3.json").read_text()
    assert [folder.name.startswith("node_1_") and len(sizes_of_work(folder)) for folder in cycles()] == [2, 2]
    assert cycles("data") == []
    run_steps(profile(on_trace_ready=lambda: seen.append("no argument")), 1)
    assert seen[-1] == "no argument"


def test_an_error_in_the_job_or_its_handler_is_the_users():
    with pytest.raises(KeyError), profile(on_trace_ready=to_out()):
        work(5)
        raise KeyError
    assert sizes_of_work(*cycles()) == [("", 5)]
    with pytest.raises(ZeroDivisionError), profile(on_trace_ready=lambda _: 1 / 0):
        pass
    assert not gs.profiler.is_recording()


def test_the_table_of_operators():
    with profile(record_shapes=True) as profiler:
        for size in (5, 5, 6):
            work(size)
    by_shape = {str(row.input_shapes): row.count for row in profiler.key_averages(True) if row.key == "exp"}
    assert by_shape == {"[[5]]": 2, "[[6]]": 1}
    assert re.search(r"\bexp .* 3\s*\n", profiler.key_averages().table(sort_by="cpu_time_total"))
    assert Path(profiler.folder).parent == Path("data").absolute()


@pytest.mark.parametrize(
    ("activities", "has_ops", "has_kernels"),
    [
        ([ProfilerActivity.CPU], True, False),
        ([ProfilerActivity.NPU], False, True),
        (["GPU", "CPU"], True, True),
    ],
)
def test_activities(activities, has_ops, has_kernels):
    folder = run_steps(profile(activities), 1).folder
    assert ("exp" in column(folder, "SELECT name FROM operators")) == has_ops
    assert ("exp" in column(folder, "SELECT name FROM kernels")) == has_kernels


def test_export_types_leave_only_what_was_asked_for():
    config = _ExperimentalConfig(export_type=[ExportType.Db])
    run_steps(profile(on_trace_ready=to_out(), experimental_config=config), 2)
    (folder,) = cycles()
    assert {Path(name).suffix for name in tables(folder)} == {".db"}
    with sqlite3.connect(folder / "ASCEND_PROFILER_OUTPUT/ascend_mindspore_profiler_0.db") as database:
        assert database.execute("SELECT count(*) FROM glassine_kernels WHERE name = 'exp'").fetchone() == (2,)
    gs.profiler.analyse(folder, export_type="text")
    assert {Path(name).suffix for name in tables(folder)} == {".csv", ".json"}


@pytest.mark.parametrize("simplified", [True, False])
def test_simplification_keeps_the_capture(simplified):
    config = _ExperimentalConfig(data_simplification=simplified)
    run_steps(profile(on_trace_ready=to_out(), experimental_config=config), 1)
    assert len(list(Path("out").rglob("*.gsc"))) == 1
    assert len(list(Path("out").rglob("op_summary_*.csv"))) == (0 if simplified else 1)


def test_metadata_and_the_launchers_rank(monkeypatch):
    for name, value in {"RANK_ID": "2", "RANK_SIZE": "4", "DEVICE_ID": "1"}.items():
        monkeypatch.setenv(name, value)
    with profile(parallel_strategy=True, on_trace_ready=to_out()) as profiler:
        profiler.add_metadata("note", "first")
        profiler.add_metadata("note", 'a "b" 模型')
        profiler.add_metadata_json("sizes", '{"batch": [1, 2]}')
        work(1)
        for bad in ("{", "NaN", "1e999"):
            with pytest.raises(ValueError, match="wanted JSON"):
                profiler.add_metadata_json("bad", bad)
    (folder,) = cycles()
    metadata = json.loads((folder / "profiler_metadata.json").read_text())
    (group,) = metadata.pop("parallel_group_info").values()
    assert (group["group_rank"], group["global_ranks"]) == (2, [0, 1, 2, 3])
    assert metadata == {"note": 'a "b" 模型', "sizes": {"batch": [1, 2]}}
    assert json.loads((folder / "profiler_info_2.json").read_text())["profiler_parameters"][
        "parallel_strategy"
    ]
    assert {row["Device_id"] for row in kernel_rows(folder)} == {"1"}


def test_folders_are_private_and_honour_ascend_work_path(monkeypatch):
    monkeypatch.setenv("ASCEND_WORK_PATH", "work")
    run_steps(profile(on_trace_ready=tensorboard_trace_handler()), 1)
    (folder,) = cycles("work/profiling_data")
    assert re.fullmatch(rf".+_{os.getpid()}_\d{{17}}_ascend_ms", folder.name)
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in Path("work").rglob("*")} == {
        (True, 0o750),
        (False, 0o640),
    }


@pytest.mark.parametrize("sync_enable", [True, False])
def test_sync_enable_puts_pending_work_into_its_step(sync_enable):
    @gs.jit
    def two_steps(x):
        first = gs.ops.exp(x)
        profiler.step()
        return first @ first

    with profile(sync_enable=sync_enable) as profiler:
        two_steps(gs.ops.ones((3, 3)))
        profiler.step()
    assert column(profiler.folder, "SELECT step FROM kernels WHERE name = 'exp'") == [0 if sync_enable else 1]


def test_options_for_missing_hardware_say_so_once():
    stderr = python(
        """
        for _ in range(3):
            config = _ExperimentalConfig(sys_io=True, sys_interconnection=True, aic_metrics=AiCMetrics.Memory)
            profile(hbm_ddr=True, pcie=True, experimental_config=config).stop()
        """,
        PYTHONWARNINGS="always",
    ).stderr
    said = re.findall(r"job.py:\d+: ProfilerWarning: (\w+) has no effect", stderr)
    assert sorted(said) == ["aic_metrics", "hbm_ddr", "pcie", "sys_interconnection", "sys_io"]
    assert AiCMetrics.PipeUtilization is AicoreMetrics.PipeUtilization
    assert ProfilerLevel.Level_none is ProfilerLevel.LevelNone


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: schedule(wait=-1, active=1), "'wait': got -1"),
        (lambda: schedule(wait=0, active=0), "'active': got 0, wanted 1 or more"),
        (lambda: schedule(wait=0.5, active=1), "'wait'.*an int"),
        (lambda: schedule(wait=2**70, active=1), "at most"),
        (lambda: schedule(wait=0, active=1)(-1), "'step'"),
        (lambda: profile(activities=["TPU"]), "'activities'.*CPU, NPU, GPU"),
        (lambda: profile(activities=[]), "at least one"),
        (lambda: profile(with_stack="yes"), "'with_stack'"),
        (lambda: profile(schedule=5), "'schedule'"),
        (lambda: profile(schedule=lambda step: 7), "ProfilerAction"),
        (lambda: profile(experimental_config={}), "'experimental_config'"),
        (lambda: profile(keep_last=-1), "'keep_last'"),
        (lambda: profile(storage_limit=10), "'storage_limit'"),
        (lambda: _ExperimentalConfig(profiler_level="Level3"), "'profiler_level'"),
        (lambda: _ExperimentalConfig(export_type=["xml"]), "'export_type'"),
        (lambda: _ExperimentalConfig(host_sys=["gpu"]), "'host_sys'"),
        (lambda: _ExperimentalConfig(mstx_domain_include=[1]), "'mstx_domain_include'"),
        (lambda: gs.Profiler(profile_memroy=True), "no option 'profile_memroy'.*profile_memory"),
        (lambda: tensorboard_trace_handler(worker_name="../up"), "'worker_name'"),
        (lambda: tensorboard_trace_handler(""), "'dir_name'"),
        (lambda: profile(on_trace_ready=tensorboard_trace_handler("/dev/null/out")), "/dev/null"),
    ],
)
def test_a_bad_option_is_an_error_before_the_job(make, complaint):
    with pytest.raises((ValueError, TypeError, OSError), match=complaint):
        make()
    assert not gs.profiler.is_recording()


def test_other_threads_are_recorded_and_the_inner_profiler_wins():
    with profile(on_trace_ready=to_out(worker_name="outer")):
        thread = threading.Thread(target=work, args=(1,))
        thread.start()
        thread.join()
        with pytest.warns(ProfilerWarning, match="this profiler takes the events"):
            inner = profile(on_trace_ready=to_out(worker_name="inner"))
        with warnings.catch_warnings(action="error"), inner:
            work(2)
        work(3)
    assert [[size for _, size in sizes_of_work(folder)] for folder in cycles()] == [[2], [1, 3]]
    assert rows(cycles()[1], "SELECT code FROM warnings") == []


def test_no_step_of_any_thread_is_lost_to_an_analysis():
    def run():
        for _ in range(10):
            work(1)
            profiler.step()

    with profile(schedule=schedule(wait=1, active=3), on_trace_ready=to_out()) as profiler:
        threads = [threading.Thread(target=run) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (profiler.step_num, len(cycles())) == (40, 10)
    with pytest.warns(ProfilerWarning, match="inside on_trace_ready"):
        run_steps(profile(on_trace_ready=lambda profiler: profiler.start()), 1)
