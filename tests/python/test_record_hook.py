"""The hook that `glassine record` puts into Python, on mock frameworks. tests/peers has the real ones."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from command_support import BINARIES, GLASSINE, glassine, run, summary, table

MOCKS = Path(__file__).with_name("mock_frameworks")
TRAINING = """
import json, os, sys, time, torch
net, optimizer = torch.nn.Module(), torch.optim.Optimizer()
def train(steps):
    for _ in range(steps):
        net()
        optimizer.step()
def wait_until(condition):
    while not condition():
        time.sleep(0.005)
"""


@pytest.fixture(autouse=True)
def frameworks(empty_folder):
    for name in ("torch", "mindspore"):
        shutil.copy(MOCKS / f"mock_{name}.py", f"{name}.py")
    shutil.copy(MOCKS / "mock_torch.py", ".")


def record(script, *flags, output="out", **options):
    return glassine("record", "-o", output, *flags, sys.executable, "-B", "-c", script, **options)


def recorded(path="out"):
    """The steps, and the count of each kernel."""
    (rank,) = summary(path)["ranks"]
    (rows,) = map(table, Path(path).rglob("op_summary_*.csv"))
    return [step["step"] for step in rank["steps"]], Counter(row["Op Name"] for row in rows)


class TestInterpreter:
    def test_the_users_sitecustomize_runs_and_the_path_is_as_without_us(self, monkeypatch):
        Path("site").mkdir()
        Path("site/sitecustomize.py").write_text("print('mine'); answer = 42")
        monkeypatch.setenv("PYTHONPATH", "site")
        script = "import sitecustomize, sys; print(sitecustomize.answer, sys.path)"
        assert record(script).stdout == f"mine\n42 {self.plain_path()}\n"

    def test_an_error_in_it_still_shows(self, monkeypatch):
        Path("sitecustomize.py").write_text("import no_such_module")
        monkeypatch.setenv("PYTHONPATH", ".")
        assert "no_such_module" in record(TRAINING + "train(4)").stderr
        assert recorded()[0] == [2, 3]

    def test_pythonpath_gains_one_entry(self, monkeypatch):
        monkeypatch.setenv("PYTHONPATH", "a::b")
        twice = ["record", "-o", "outer", GLASSINE, "record", "-o", "inner", "printenv", "PYTHONPATH"]
        ours, *theirs = glassine(*twice).stdout.strip().split(":")
        assert ("/inner/" in ours, theirs) == (True, ["a", "", "b"])
        monkeypatch.setenv("PYTHONPATH", "")
        assert ":" not in glassine(*twice).stdout

    @pytest.mark.parametrize("times", [1, 3])
    def test_a_hook_amid_pythonpath_moves_to_the_front(self, times, monkeypatch):
        """Adding b to a:b:c gives b:a:c, however often. Each run has its own folder for b."""
        monkeypatch.delenv("PYTHONPATH", raising=False)
        amid = ["sh", "-c", 'PYTHONPATH="a:$PYTHONPATH:c" "$@"', "sh"]
        inner = [GLASSINE, "record", "-o", "inner"] * times
        printed = glassine("record", "-o", "outer", *amid, *inner, "printenv", "PYTHONPATH").stdout
        ours, *theirs = printed.strip().split(":")
        assert ("/inner/" in ours, theirs) == (True, ["a", "c"])

    @pytest.mark.parametrize("folder", ["12:30 [a]", "link"])
    def test_any_output_folder_works(self, folder):
        Path("real").mkdir()
        Path("link").symlink_to("real")
        record(TRAINING + "train(4)", output=folder)
        assert recorded(folder + "/")[0] == [2, 3]

    @staticmethod
    def plain_path():
        return run(sys.executable, "-c", "import sys; print(sys.path)").stdout.splitlines()[-1]


class TestWindow:
    @pytest.mark.parametrize(
        ("count", "flags", "steps"),
        [
            (50, [], range(2, 12)),
            (3, [], [2]),
            (2, [], [0]),
            (1, [], [0]),
            (50, ["--steps=0-1"], [0, 1]),
            (50, ["--steps=30-"], range(30, 50)),
            (50, ["--duration=1000"], range(50)),
            (50, ["--duration=1000", "--steps=7"], [7]),
        ],
    )
    def test_holds_exactly_its_steps(self, count, flags, steps):
        record(TRAINING + f"train({count})", *flags)
        assert recorded() == (list(steps), {"aten::mm": len(steps)})
        assert len(list(Path("out").glob("*/host/*/*"))) == 1

    def test_time_opens_and_closes_it_without_any_step(self):
        script = """
torch.compute("aten::early")
wait_until(lambda: torch.state.starts)
torch.compute("aten::within")
wait_until(lambda: torch.state.events is None)
torch.compute("aten::late")
"""
        record(TRAINING + script, "--delay=1", "--duration=0.7")
        assert recorded() == ([], {"aten::within": 1})

    def test_says_when_the_job_ends_before_it(self):
        assert "ran 3 whole steps" in record(TRAINING + "train(3)", "--steps=9").stderr

    def test_a_killed_job_leaves_its_first_step(self):
        record(TRAINING + "train(5); os.kill(os.getpid(), 9)", status=137)
        assert recorded() == ([0], {"aten::mm": 1})

    def test_says_which_flags_do_not_apply(self):
        result = record(TRAINING + "train(4)", "--keep-last=5", "--with-stack")
        assert result.stderr.count("cannot follow --keep-last\n") == 1

    def test_nothing_stays_patched_after_it(self):
        script = """
import threading
train(12)
patched = type(net).__call__, threading.Thread.start, torch.profile.__init__
print([hasattr(function, "__wrapped__") for function in patched])
"""
        assert record(TRAINING + script).stdout == "[False, False, False]\n"


class TestFaults:
    @pytest.mark.parametrize("place", ["start", "stop", "export"])
    def test_a_failing_profiler_costs_one_warning(self, place):
        result = record(
            TRAINING + f"train(1); torch.state.fails_in = {place!r}; train(20); sys.exit(6)", status=6
        )
        assert result.stderr.count(f"goes on unrecorded: RuntimeError: cannot {place}") == 1
        assert recorded()[0] == [0]

    def test_a_vanished_folder_costs_one_warning(self):
        result = record(TRAINING + "import shutil; train(5); shutil.rmtree('out'); train(20); print('done')")
        assert (result.stdout, result.stderr.count("warning")) == ("done\n", 1)

    def test_an_unknown_release_is_left_alone(self):
        Path("jax.py").write_text("answer = 42")
        result = record("import jax; print(jax.answer)")
        assert (result.stdout, result.stderr.count("warning")) == ("42\n", 1)


class TestProcesses:
    def test_a_process_without_a_model_gives_way_to_any_other(self):
        emit = str(BINARIES / "glassine_test_emit")
        result = record(TRAINING + f"torch.compute('aten::add'); os.system({emit!r} + ' name=ours')")
        assert recorded()[1] == {"ours": 1}
        assert "PyTorch" not in result.stderr

    def test_ranks_and_devices_come_from_the_launcher(self):
        Path("job.py").write_text(TRAINING + "train(4)")
        job = 'OMPI_COMM_WORLD_RANK=3 SLURM_LOCALID=1 "$0" job.py; RANK_ID=5 RANK=x "$0" job.py'
        glassine("record", "-o", "out", "sh", "-c", job, sys.executable)
        names = sorted(path.name.split("_", 3)[3] for path in Path("out").glob("*/host/data/*"))
        assert names == ["rank_3_device_1.pt.trace.json", "rank_5.pt.trace.json"]
        result = summary()
        assert ([rank["rank"] for rank in result["ranks"]], result["warnings"]) == ([3, 5], [])
        assert len(list(Path("out").rglob("op_summary_*.csv"))) == 2


class TestDevices:
    STARTS = "; print(json.dumps({}.state.starts))"

    @pytest.mark.parametrize("device", ["cuda", "npu"])
    def test_kernels_are_recorded_and_the_driver_is_the_scripts_to_start(self, device, monkeypatch):
        monkeypatch.setenv("MOCK_DEVICE", device)
        script = TRAINING + "assert not torch.state.starts; torch.state.has_device = True; train(5)"
        starts = json.loads(record(script + self.STARTS.format("torch"), "--level=1").stdout)
        assert [start["activities"] for start in starts] == [["CPU", device.upper()]] * 2
        assert starts[1]["record_shapes"]
        assert device == "cuda" or starts[1]["experimental_config"] == {"profiler_level": 1}
        assert recorded() == ([2, 3, 4], {"gemm": 3})

    def test_a_graphs_capture_is_not_interrupted(self, monkeypatch):
        monkeypatch.setenv("MOCK_DEVICE", "cuda")
        script = (
            "train(1); torch.state.is_capturing = True; train(3); torch.state.is_capturing = False; train(3)"
        )
        assert "warning" not in record(TRAINING + script).stderr
        assert recorded() == ([2, 3], {"gemm": 2})

    def test_mindspore_on_ascend(self, monkeypatch):
        monkeypatch.setenv("MOCK_DEVICE", "npu")
        script = "import json, mindspore as ms; net = ms.nn.Cell(); [net() for _ in range(6)]"
        starts = json.loads(record(script + self.STARTS.format("ms"), "--steps=1-3").stdout)
        assert [start["activities"] for start in starts] == [["CPU", "NPU"]]
        assert recorded() == ([1, 2, 3], {"gemm": 3})
