"""The `glassine` command, run as users run it, on a program that records known events."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from command_support import BINARIES, CORPUS, GLASSINE, REPOSITORY, ns, run, summary, table, warnings

EMIT = str(BINARIES / "glassine_test_emit")
KEPT_CAPTURE = REPOSITORY / "tests" / "data" / "capture_v1.gsc"


pytestmark = pytest.mark.usefixtures("empty_folder")


def record(*command, **options):
    return run(GLASSINE, "record", "-o", "out", "--", *command, **options)


def output(pattern):
    (path,) = Path("out").glob(f"PROF_*/mindstudio_profiler_output/{pattern}")
    return path


def counts(result):
    return {kernel["name"]: kernel["count"] for kernel in result["ranks"][0]["kernels"]}


class TestTables:
    def test_every_launch_has_a_row(self):
        result = record(EMIT, "train=7000", "name=evaluate")
        assert result.stdout == ""
        assert str(output("kernel_details.csv").parent) in result.stderr
        launches = {"dense+relu": 14000, "sum": 7000, "evaluate": 1}
        assert Counter(row["Op Name"] for row in table(output("op_summary_*.csv"))) == launches
        assert counts(summary()) == launches
        steps = [row["Step Id"] for row in table(output("kernel_details.csv"))]
        assert steps == [str(step) for step in range(7000) for _ in range(3)] + [""]

    def test_a_row_describes_its_kernel(self):
        record(EMIT, "train=1")
        dense, _, total = output("op_summary_*.csv").read_text().splitlines()[1:]
        assert dense.startswith("0,1,0,0,dense+relu,matmul,static,AI_CORE,")
        assert dense.endswith(
            ',2,N/A,N/A,"""64,784;128,784""",FLOAT;DT_BF16,ND;ND,"""64,128""",FLOAT,ND,N/A,12845056,434176'
        )
        assert total.startswith("0,4294967295,2,0,sum,sum,dynamic,AI_VECTOR_CORE,")
        assert total.endswith(',"""""",INT64,ND,N/A,64,520')

    def test_all_outputs_agree_to_the_nanosecond(self):
        record(EMIT, "train=50")
        rows = table(output("op_summary_*.csv"))
        total = sum(ns(row["Task Duration(us)"]) for row in rows)
        waits = sum(ns(row["Task Wait Time(us)"]) for row in rows)
        assert sum(ns(row["Total Time(us)"]) for row in table(output("op_statistic_*.csv"))) == total
        (rank,) = summary()["ranks"]
        assert sum(kernel["total_ns"] for kernel in rank["kernels"]) == total
        device = {"id": 0, "span_ns": total + waits, "compute_ns": total, "idle_ns": waits}
        assert rank["devices"] == [{**device, "communication_ns": 0, "overlap_ns": 0}]

        events = json.loads(output("msprof_*.json").read_text(), parse_float=Decimal)
        spans = [event for event in events if event["ph"] == "X"]
        assert min(span["ts"] for span in spans) == 0
        assert Counter(span["cat"] for span in spans) == {"kernel": 150, "jit": 50, "step": 50, "compile": 2}
        assert sum(ns(span["dur"]) for span in spans if span["cat"] == "kernel") == total
        steps = [ns(span["dur"]) for span in spans if span["cat"] == "step"]
        assert steps == [step["duration_ns"] for step in rank["steps"]]

    @pytest.mark.parametrize("name", ["kernel_details", "op_statistic"])
    def test_headers_are_torch_npus(self, name):
        real = CORPUS / "ascend/pt271_pipeline_4rank/rank_0_ascend_pt/ASCEND_PROFILER_OUTPUT" / f"{name}.csv"
        if not real.exists():
            pytest.skip(f"no corpus at {CORPUS}; set GLASSINE_CORPUS")
        record(EMIT, "train=1")
        theirs = list(table(real)[0])
        if name == "kernel_details":
            theirs[theirs.index("aicore_time(us)") :] = ["FLOPs", "Bytes"]
        assert list(table(output(f"{name}*.csv"))[0]) == theirs

    def test_there_is_no_step_column_without_steps(self):
        record(EMIT, "name=a")
        assert "Step Id" not in table(output("kernel_details.csv"))[0]
        assert summary()["ranks"][0]["steps"] == []

    def test_names_stay_text(self):
        record(EMIT, 'name==cmd|"a,b"\n\x1b[2J', b"name=\xff")
        names = [row["Name"] for row in table(output("kernel_details.csv"))]
        assert names == ['\'=cmd|"a,b"\n\x1b[2J', "\ufffd"]
        assert counts(summary()) == {'=cmd|"a,b"\n\x1b[2J': 1, "\ufffd": 1}
        assert json.loads(output("msprof_*.json").read_text())[-1]["name"] == "\ufffd"
        assert "\x1b" not in run(GLASSINE, "summary", "out").stdout


class TestRecord:
    @pytest.mark.parametrize("ours", [[], ["--"], ["-oout"], ["--output=out", "--"], ["--output", "--out"]])
    def test_the_program_gets_its_words_and_streams_untouched(self, ours):
        words = ["-o", "x", "--help", "--", "[1,2]", "", "a b", "summary"]
        script = "import sys; print(sys.argv[1:], input()); sys.exit(7)"
        result = run(GLASSINE, "record", *ours, sys.executable, "-c", script, *words, status=7, input="typed")
        assert result.stdout == f"{words} typed\n"

    def test_says_when_nothing_was_recorded(self):
        assert "recorded nothing" in record(EMIT).stderr
        assert list(Path("out").iterdir()) == []

    @pytest.mark.parametrize(("program", "remedy"), [("no-such-program", "PATH"), ("./plain", "executable")])
    def test_names_a_command_that_it_cannot_start(self, program, remedy):
        Path("plain").touch()
        message = record(program, status=2).stderr
        assert f"cannot start '{program}'" in message
        assert remedy in message
        assert list(Path("out").iterdir()) == []

    def test_refuses_an_unusable_folder_before_the_program_runs(self):
        Path("out").touch()
        assert "'out': Not a directory" in record("touch", "ran", status=2).stderr
        assert not Path("ran").exists()

    def test_follows_children_that_change_folder(self):
        record("sh", "-c", 'cd / && "$0" train=2 && "$0" train=5', EMIT)
        result = summary()
        assert counts(result) == {"dense+relu": 14, "sum": 7}
        assert len(result["ranks"][0]["steps"]) == 5
        assert warnings(result) == {"steps_of_other_processes": 1}

    def test_exports_after_a_kill(self):
        assert "signal 9" in record(EMIT, "train=4000", "kill", status=137).stderr
        assert len(table(output("op_summary_*.csv"))) == 12000
        assert warnings(summary()) == {"incomplete": 1}
        assert run(GLASSINE, "summary", "out").stdout.startswith("Loss     incomplete")

    @pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
    def test_forwards_signals(self, number):
        script = f"""
import signal, subprocess, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
subprocess.run([{EMIT!r}, "train=1"])
print(flush=True)
sys.exit(signal.sigtimedwait([{number:d}], 30).si_signo)
"""
        command = [GLASSINE, "record", "-o", "out", sys.executable, "-c", script]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.send_signal(number)
            assert process.wait(60) == number
        assert len(table(output("op_summary_*.csv"))) == 3

    def test_ctrl_c_reaches_the_program_once(self):
        script = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(flush=True)
signal.sigtimedwait([signal.SIGINT], 30).si_signo
sys.exit(40 if signal.sigtimedwait([signal.SIGINT], 0.2) is None else 41)
"""
        keyboard, terminal = os.openpty()
        command = ["setsid", "--ctty", GLASSINE, "record", sys.executable, "-c", script]
        with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            os.write(keyboard, b"\x03")
            assert process.wait(60) == 40
        os.close(keyboard)
        os.close(terminal)

    def test_a_full_disk_costs_only_counted_events(self):
        Path("out").mkdir()
        small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=700k none out && eval "$0"']
        if subprocess.run([*small_disk, "true"], capture_output=True, check=False).returncode != 0:
            pytest.skip("this system does not let users mount a small file system")
        script = '"$1" record -o out "$2" train=20000 && "$1" summary out --json'
        result = run(*small_disk, script, GLASSINE, EMIT)
        assert "not all tables were written" in result.stderr
        report = json.loads(result.stdout)
        assert report["ranks"][0]["events"] + warnings(report)["dropped_events"] == 5 * 20000 + 2

    def test_a_vanished_folder_does_not_stop_the_program(self):
        result = record("sh", "-c", 'rmdir "$GLASSINE_CAPTURE_DIR" && "$0" train=3', EMIT)
        assert result.stderr.count("goes on without being recorded") == 1


class TestSummary:
    def test_fits_80_columns_and_writes_no_file(self):
        record(EMIT, "train=1200", "name=" + "long+" * 40)
        files = sorted(Path().rglob("*"))
        result = run(GLASSINE, "summary", "out")
        assert result.stderr == ""
        assert max(map(len, result.stdout.splitlines())) <= 80
        for text in ["1,200; median", "dense+relu", "2,400", "compile graph", "long+long+"]:
            assert text in result.stdout
        assert sorted(Path().rglob("*")) == files

    def test_json_has_the_promised_keys(self):
        record(EMIT, "train=3", "mark")
        result = summary()
        (rank,) = result.pop("ranks")
        assert list(result) == ["format", "findings", "notes", "diagnosis", "collectives", "warnings"]
        assert (result["format"], result["findings"], result["warnings"]) == (1, [], [])
        assert list(rank) == ["rank", "events", "devices", "steps", "kernels"]
        assert (rank["rank"], rank["events"]) == (0, 18)
        assert [list(step) for step in rank["steps"]] == [["step", "duration_ns"]]
        assert list(rank["kernels"][0]) == ["device", "name", "kind", "count", "total_ns"]

    def test_uses_the_newest_run_whatever_its_name(self):
        record(EMIT, "name=old")
        next(Path("out").iterdir()).rename("out/zzz")
        record(EMIT, "name=new")
        Path("out/loop").symlink_to(".")
        Path("out/dangling").symlink_to("nowhere")
        os.mkfifo("out/pipe")
        result = summary()
        assert counts(result) == {"new": 1}
        assert warnings(result) == {"older_runs": 1}
        assert "out/zzz" in result["warnings"][0]["message"]
        assert counts(summary("out/zzz")) == {"old": 1}

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (b"", "empty"),
            (b"a,b\n1,2\n", "text"),
            (KEPT_CAPTURE.read_bytes()[:20], "cut off"),
            (KEPT_CAPTURE.read_bytes()[:8] + struct.pack("=I", 9) + bytes(64), "upgrade"),
        ],
        ids=["empty", "csv", "cut", "later"],
    )
    def test_says_why_a_file_is_unusable(self, content, cause):
        Path("file").write_bytes(content)
        result = run(GLASSINE, "summary", "file", status=2)
        assert result.stdout == ""
        assert "'file'" in result.stderr
        assert cause in result.stderr

    def test_says_why_a_folder_is_unusable(self):
        assert "no capture" in run(GLASSINE, "summary", ".", status=2).stderr
        assert "No such file" in run(GLASSINE, "summary", "missing", status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["sumary"],
        ["summary"],
        ["record"],
        ["record", "--"],
        ["record", "-o"],
        ["analyze", "x"],
        ["query", "x"],
        ["convert", "x"],
    ],
)
def test_bad_usage_exits_2(words):
    result = run(GLASSINE, *words, status=2)
    assert result.stdout == ""
    assert "--help" in result.stderr


def test_help_and_version():
    for command in ["record", "summary", "analyze", "query", "convert", "doctor"]:
        assert f"  glassine {command} " in run(GLASSINE, command, "--help").stdout
        assert f"  glassine {command} " in run(GLASSINE, "--help").stdout
    assert run(GLASSINE, "--version").stdout.startswith("glassine 0.")


def decode_version_1(data):
    """Each site's name and its durations in ns, by docs/capture-format.md alone."""
    samples, names, laps = [], {}, {}
    offset = 48
    while offset < len(data):
        kind, size = struct.unpack_from("<II", data, offset)
        payload = data[offset + 16 : offset + 16 + size]
        offset += 16 + -(-size // 16) * 16
        if kind == 2:
            samples.append(struct.unpack("<Qqq", payload))
        elif kind == 3 and size > 8:
            site, _, length = struct.unpack_from("<III", payload)
            names[site] = payload[12 : 12 + length].decode()
        elif kind in (4, 5):
            ring, _, filled, lap = struct.unpack_from("<IIII", payload)
            laps[ring, lap] = list(struct.iter_unpack("<QII", payload[16 : 16 + 16 * filled]))
    rate = Fraction(samples[-1][1] - samples[0][1], samples[-1][0] - samples[0][0])
    durations = {name: [] for name in names.values()}
    for slots in laps.values():
        for index, (_, site, ticks) in enumerate(slots):
            if site in names:
                durations[names[site]].append(rate * (slots[index + 1][0] if ticks == 2**32 - 1 else ticks))
    return durations


def test_a_capture_of_format_1_still_opens():
    shutil.copy(KEPT_CAPTURE, "any name")
    result = summary("any name")
    (rank,) = result["ranks"]
    assert counts(result) == {"long": 1, "dense+relu": 6, "sum": 7}
    assert [step["step"] for step in rank["steps"]] == [0, 1, 2]
    assert warnings(result) == {"incomplete": 1}
    durations = decode_version_1(KEPT_CAPTURE.read_bytes())
    for kernel in rank["kernels"]:
        assert abs(kernel["total_ns"] - sum(durations[kernel["name"]])) <= kernel["count"]
    assert round(rank["kernels"][0]["total_ns"] / 1e9, 1) == 5.0
