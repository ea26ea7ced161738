"""Kills, races, full disks and vanished folders: the job goes on, and no loss is silent."""

import collections
import os
import platform
import re
import shlex
import shutil
import struct
import time
from pathlib import Path

import pytest

import glassine as gs
from command_support import BINARIES, GLASSINE, run
from glassine.profiler import ProfilerWarning, profile, schedule, tensorboard_trace_handler
from profiler_support import column, cycles, python, rows, sizes_of_work, work

pytestmark = pytest.mark.usefixtures("empty_folder")

KILLED = """
    import mmap, os, random, struct, time

    random.seed(5)
    work(3)
    finished = mmap.mmap(-1, 8)
    for attempt in range(100):
        finished[:] = bytes(8)
        if (child := os.fork()) == 0:
            handler = tensorboard_trace_handler(f"out/{attempt}")
            with profile(on_trace_ready=handler, with_stack=attempt % 2 == 1) as p:
                while True:
                    work(3)
                    p.step()
                    finished[:] = struct.pack("q", p.step_num)
        while finished[:] == bytes(8):
            time.sleep(0.0002)
        time.sleep(random.random() * 0.04)
        os.kill(child, 9)
        os.waitpid(child, 0)
        print(*struct.unpack("q", finished))
"""


def test_a_hundred_kills_keep_every_finished_step():
    for attempt, finished in enumerate(map(int, python(KILLED).stdout.split())):
        with pytest.warns(gs.profiler.TraceWarning):
            capture = gs.profiler.load(f"out/{attempt}")
        assert capture.warnings["code"].tolist() == ["incomplete"]
        # The kill may fall between a step's end and its count.
        assert capture.steps["step"].tolist() in [list(range(finished + extra)) for extra in (0, 1, 2)]
        counts = capture.query(
            f"SELECT count(*) AS n FROM kernels WHERE name = 'exp' AND step < {finished} GROUP BY step"
        )
        assert counts["n"].tolist() == [1] * finished
    assert attempt == 99


def plain_sites(data, offset, count):
    return struct.unpack_from(f"<{4 * count}I", data, offset)[2::4]


def packed_sites(data, offset, count):
    for _ in range(count):
        wide, site, narrow = (data[offset] & 7) + 1, (data[offset] >> 3 & 3) + 1, (data[offset] >> 5 & 3) + 1
        yield int.from_bytes(data[offset + 1 + wide : offset + 1 + wide + site], "little")
        offset += 1 + wide + site + narrow


def kept_and_dropped(path):
    """Decodes a capture by docs/capture-format.md alone."""
    data = path.read_bytes()
    length, dropped = struct.unpack_from("<QQ", data, 24)
    laps, offset = {}, 48
    while offset < length:
        kind, size = struct.unpack_from("<II", data, offset)
        if kind in (5, 6):
            ring, _, filled, lap = struct.unpack_from("<IIII", data, offset + 16)
            sites = (plain_sites if kind == 5 else packed_sites)(data, offset + 32, filled)
            laps[ring, lap] = max(laps.get((ring, lap), 0), sum(site != 0 for site in sites))
        offset += 16 + (size + 15) // 16 * 16
    return collections.Counter(kept=sum(laps.values()), dropped=dropped)


@pytest.mark.parametrize("build", ["", "_thread", "_address"])
def test_events_attempted_are_kept_or_counted_as_dropped(build):
    # The sanitizers of GCC 12 cannot start in a fully randomised address space.
    fixed_addresses = ["setarch", platform.machine(), "-R"]
    if not build or os.system(shlex.join([*fixed_addresses, "true"])) != 0:
        fixed_addresses = []
    Path("out").mkdir()
    # A leak check needs ptrace, which containers may forbid.
    options = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    result = run(*fixed_addresses, BINARIES / f"glassine_test_stress{build}", "out", env=os.environ | options)
    assert "Sanitizer" not in result.stderr
    counts = sum(map(kept_and_dropped, Path("out").rglob("*.gsc")), collections.Counter())
    assert counts["kept"] > 10_000
    assert counts["dropped"] > 0
    assert counts.total() == int(result.stdout)


def finish_as_told(message):
    command = shlex.split(re.search(r"`(glassine analyze.*?)`", message)[1])
    run(GLASSINE, *command[1:])


def test_a_full_disk_is_a_warning_and_the_rest_is_analysed_later():
    result = python(
        """
        import resource
        work(3)
        with profile(on_trace_ready=tensorboard_trace_handler("it's out")):
            resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
            for _ in range(20_000):
                work(3)
        print("trained")
        """
    )
    assert result.stdout == "trained\n"
    assert "events could not be written" in result.stderr
    finish_as_told(result.stderr.partition("could not be analysed")[2])
    assert 1000 < len(sizes_of_work(*cycles("it's out"))) < 20_000


def test_a_vanished_folder_is_made_again():
    with (
        pytest.warns(ProfilerWarning, match="vanished.*made again"),
        profile(on_trace_ready=tensorboard_trace_handler("out")),
    ):
        work(1)
        shutil.rmtree("out")
        work(2)
    assert sizes_of_work(*cycles()) == [("", 1), ("", 2)]


def test_a_folder_that_cannot_be_made_again_costs_only_its_cycles():
    handler = tensorboard_trace_handler("out")
    with (
        pytest.warns(ProfilerWarning) as caught,
        profile(schedule=schedule(wait=0, active=1), on_trace_ready=handler) as p,
    ):
        for step in range(4):
            if step == 0:
                shutil.rmtree("out")
                Path("out").write_text("mine")
            if step == 1:
                assert Path("out").read_text() == "mine"
                Path("out").unlink()
            work(100 + step)
            p.step()
    assert [re.search("is lost|not recorded", str(warning.message))[0] for warning in caught] == [
        "is lost",
        "not recorded",
    ]
    assert [sizes_of_work(folder) for folder in cycles()] == [[("2", 102)], [("3", 103)]]


def test_a_link_in_the_output_fails_the_analysis_and_not_the_job():
    Path("elsewhere").mkdir()
    profiler = profile(on_trace_ready=tensorboard_trace_handler("out"))
    link = cycles()[0] / "ASCEND_PROFILER_OUTPUT"
    link.symlink_to(Path("elsewhere").absolute())
    work(1)
    with pytest.warns(ProfilerWarning, match="could not be analysed") as caught:
        profiler.stop()
    assert os.listdir("elsewhere") == []
    link.unlink()
    finish_as_told(str(caught[0].message))
    assert sizes_of_work(*cycles()) == [("", 1)]


def test_a_forked_child_leaves_its_parents_profiler_alone():
    python(
        """
        import os, sys
        with profile(on_trace_ready=tensorboard_trace_handler("out")) as p:
            work(1)
            if os.fork() == 0:
                work(2)
                p.step()
                sys.exit()
            os.wait()
            work(3)
        """
    )
    assert sizes_of_work(*cycles()) == [("", 1), ("", 3)]


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*.gsc"))


def test_a_storage_limit_keeps_the_newest_steps():
    largest = 0
    with profile(storage_limit=1 << 20) as profiler:
        for step in range(60_000):
            work(3)
            profiler.step()
            largest = max(largest, size_of("data") if step % 250 == 0 else 0)
    assert 1 << 18 < largest <= 1 << 20
    steps = column(profiler.folder, "SELECT step FROM steps")
    assert steps == list(range(steps[0], 60_000))
    assert 0 < steps[0] < 59_000
    assert rows(profiler.folder, "SELECT count(*) FROM kernels WHERE name = 'exp' AND step >= 0") == [
        (len(steps),)
    ]


def test_the_flight_recorder_keeps_the_last_seconds():
    with profile(keep_last=0.2) as profiler:
        work(1)
        for _ in range(40):
            time.sleep(0.02)
            work(2)
        work(3)
    sizes = column(profiler.folder, "SELECT bytes FROM kernels WHERE name = 'exp'")
    assert 4 + 4 * 1 not in sizes
    assert sizes[-1] == 4 + 4 * 3
    assert column(profiler.folder, "SELECT max(start_ns) - min(start_ns) FROM kernels")[0] <= 0.2e9
    assert len(list(Path(profiler.folder).rglob("*.gsc"))) <= 7


@pytest.mark.parametrize("start", ["", "profile(with_stack=True)"])
@pytest.mark.parametrize("function", ["net", "gs.jit(gs.grad(net))"])
def test_the_program_may_exit_while_a_daemon_thread_is_in_a_cell(start, function):
    job = f"""
        import threading
        net = gs.nn.SequentialCell(gs.nn.Dense(4, 4), gs.nn.ReLU())
        x, is_busy = gs.ops.ones((2, 4)), threading.Event()
        def run(function={function}):
            while function(x) is not None:
                is_busy.set()
        {start}
        threading.Thread(target=run, daemon=True).start()
        is_busy.wait()
    """
    assert python(job).stderr == ""
