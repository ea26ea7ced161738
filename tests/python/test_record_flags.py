"""The flags of `glassine record`, its ranks and its folders."""

import os
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from command_support import BINARIES, GLASSINE, glassine, ns, run, summary, table

EMIT = str(BINARIES / "glassine_test_emit")

pytestmark = pytest.mark.usefixtures("empty_folder")


def record(*words, **options):
    return glassine("record", "-o", "out", *words, **options)


def passed(*flags):
    return record(*flags, "printenv", "GLASSINE_CAPTURE_OPTIONS").stdout.split()


def output(pattern):
    (path,) = Path("out").glob(f"PROF_*/mindstudio_profiler_output/{pattern}")
    return path


class TestFlags:
    @pytest.mark.parametrize(
        ("flags", "lines"),
        [
            ("--msproftx=on --delay=0", ""),
            ("--steps 5-7 --level=Level1", "first_step=5 last_step=7 level=1"),
            ("--steps=0 --level none", "first_step=0 last_step=0 level=none"),
            ("--steps=5- --msproftx off", "first_step=5 mstx=0"),
            ("--record-shapes --with-stack=on --profile-memory=off", "record_shapes=1 with_stack=1"),
            ("--storage-limit=200MB --keep-last 1.5", "storage_limit=209715200 keep_last_ns=1500000000"),
            ("--mstx-domain-include=a,b=c", "include_domain=a include_domain=b=c"),
            ("--mstx-domain-exclude default", "exclude_domain=default"),
        ],
    )
    def test_reach_the_recorder(self, flags, lines, monkeypatch):
        monkeypatch.setenv("GLASSINE_CAPTURE_OPTIONS", "first_step=99")
        assert passed(*flags.split()) == lines.split()

    def test_steps_choose_a_captures_kernels(self):
        record("--steps=3-4", EMIT, "train=9")
        assert [row["Step Id"] for row in table(output("kernel_details.csv"))] == list("333444")

    def test_storage_limit_keeps_the_newest_events(self):
        record("--storage-limit=1MB", EMIT, "train=40000")
        assert sum(path.stat().st_size for path in Path("out").glob("*/host/data/*")) <= 1 << 20
        assert summary()["ranks"][0]["steps"][-1]["step"] == 39999

    def test_times_are_the_monotonic_clocks(self):
        before = time.monotonic_ns()
        begin, end = (int(line.split("=")[1]) for line in passed("--delay=100", "--duration=0.25"))
        assert before < begin - 100 * 10**9 < time.monotonic_ns()
        assert end - begin == 250_000_000

    @pytest.mark.parametrize(
        "flags",
        [
            *("--steps=7-5", "--steps=1,3", "--steps=-1", "--delay=-1", "--delay=soon", "--duration=0"),
            *(
                "--duration=1e30",
                "--keep-last=nan",
                "--storage-limit=200",
                "--storage-limit=0MB",
                "--level=3",
            ),
            *("--host-sys=cpu,gpu", "--type=xml", "--msproftx=yes", "--mstx-domain-include=a,,b"),
            *("--mstx-domain-include=a\nlevel=2", "--mstx-domain-include=a --mstx-domain-exclude=b"),
            *("--mstx-domain-exclude=a --msproftx=off", "--level=none --with-stack", "--application=true"),
            *("--with-stack=maybe", "--ai-core=on"),
        ],
    )
    def test_a_bad_one_is_named_before_the_job_starts(self, flags):
        assert flags.split("=")[0] in record(*flags.split(" "), "touch", "ran", status=2).stderr
        assert list(Path().iterdir()) == []

    def test_application_is_split_as_a_shell_would(self):
        words = r"""'%s|' a  'b "c"' "d \"e\" \f" g\ h '' 'i'j"""
        assert record(f"--application=printf {words}").stdout == run("sh", "-c", f"printf {words}").stdout
        for bad in ("echo 'a", " ", "echo a > b", "echo $HOME"):
            assert "--application" in record("--application", bad, status=2).stderr

    def test_ascend_work_path_is_the_default_folder(self, monkeypatch):
        monkeypatch.setenv("ASCEND_WORK_PATH", "work")
        glassine("record", EMIT, "train=1")
        glassine("record", "--output=out", EMIT, "train=1")
        assert sorted(str(path.parent) for path in Path().rglob("PROF_*")) == ["out", "work/profiling_data"]

    def test_type_db_writes_a_database_alone(self):
        record("--type=db", EMIT, "train=2")
        with closing(sqlite3.connect(output("*"))) as database:
            assert database.execute("SELECT count(*) FROM TASK").fetchall() == [(6,)]
        assert summary()["warnings"] == []

    def test_host_sys_follows_the_jobs_children(self):
        child = "import time; kept = b'x' * (200 << 20); time.sleep(0.5)"
        before = time.time_ns()
        record("--host-sys=mem,osrt,mem", "sh", "-c", '"$0" -c "$1"; true', sys.executable, child)
        rows = table(output("host_mem_usage_*.csv"))
        assert 200 << 20 < max(int(row["Job Resident(B)"] or 0) for row in rows) < 300 << 20
        assert before < ns(rows[0]["Timestamp(us)"]) < ns(rows[-1]["Timestamp(us)"]) < time.time_ns()
        faults = [row["Minor Page Faults(count)"] for row in table(output("host_osrt_usage_*.csv"))]
        assert sum(map(int, faults[1:])) >= 100
        assert len(list(Path("out").rglob("*.csv"))) == 2

    def test_host_sys_keeps_to_the_window(self):
        record("--host-sys=cpu", "--keep-last=0.1", "sleep", "0.4")
        times = [ns(row["Timestamp(us)"]) for row in table(output("host_cpu_usage_*.csv"))]
        assert times[-1] - times[0] <= 10**8
        record("--host-sys=disk", "--delay=100", "true")
        assert len(list(Path("out").iterdir())) == 1


def test_each_rank_gets_a_folder():
    job = 'RANK=10 "$0" name=ten; SLURM_PROCID=2 "$0" name=two; RANK_ID=10 RANK=0 "$0" name=more'
    record("sh", "-c", job, EMIT)
    names = [[row["Op Name"] for row in table(path)] for path in Path("out").rglob("op_summary_*.csv")]
    assert sorted(names) == [["ten", "more"], ["two"]]
    assert [rank["rank"] for rank in summary()["ranks"]] == [2, 10]


class TestPaths:
    def test_modes_are_closed_whatever_the_umask(self):
        record("--type=text,db", "--host-sys=cpu", EMIT, "train=2", umask=0)
        glassine("analyze", "out", "-o", "tables/new", "--type=text,db", umask=0)
        glassine("convert", "out", "-o", "trace.json.gz", umask=0)
        modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in Path().rglob("*")}
        assert modes == {(True, 0o750), (False, 0o640)}

    def test_jobs_that_share_a_parent_keep_apart(self):
        jobs = [subprocess.Popen([GLASSINE, "record", "-o", "a/b", EMIT, f"name={n}"]) for n in range(8)]
        assert [job.wait(60) for job in jobs] == [0] * 8
        names = [table(path)[0]["Op Name"] for path in Path("a/b").rglob("op_summary_*.csv")]
        assert sorted(names) == list("01234567")

    @pytest.mark.parametrize("inner", ["mindstudio_profiler_output", "host/hook", "host/data", "host"])
    def test_nothing_goes_through_a_link(self, inner):
        theirs = [Path("theirs", name) for name in ("hook/a", "data/capture_1_ABCDEFGH_rank_1.gsc", "b")]
        for path in theirs:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            path.chmod(0o604)
        before = {path: path.stat().st_mode for path in Path("theirs").rglob("*")}
        job = '"$0" train=1; at=$(echo out/PROF_*)/$1; rm -rf "$at"; ln -s "$PWD/theirs" "$at"; exit 5'
        result = record("sh", "-c", job, EMIT, inner, status=5)
        assert {path: path.stat().st_mode for path in Path("theirs").rglob("*")} == before
        assert inner == "host/hook" or "is a link" in result.stderr

    def test_what_the_job_put_there_stays(self):
        record("sh", "-c", 'echo mine > "$GLASSINE_CAPTURE_DIR/notes"')
        assert [path.read_text() for path in Path("out").rglob("notes")] == ["mine\n"]

    def test_a_failed_export_gives_the_command_that_finishes_it(self):
        job = '"$0" train=2; touch "$GLASSINE_CAPTURE_DIR/../../mindstudio_profiler_output"'
        result = glassine("record", "-o", "it's out", "sh", "-c", job, EMIT)
        next(Path().rglob("mindstudio_profiler_output")).unlink()
        glassine(*shlex.split(result.stderr.splitlines()[-1])[1:], cwd="/")
        assert len(table(next(Path().rglob("op_summary_*.csv")))) == 6

    def test_a_refusal_gives_the_command_that_mends_it(self):
        # Root is refused nothing, except without its capabilities.
        plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
        Path("it's $closed").mkdir(0o500)
        command = [*plain, GLASSINE, "record", "-o", "it's $closed/out", EMIT, "train=1"]
        (mending,) = [line for line in run(*command, status=2).stderr.splitlines() if "chmod" in line]
        assert shlex.split(mending) == ["chmod", "u+w", str(Path("it's $closed").resolve())]
        run("sh", "-c", mending)
        run(*command)
