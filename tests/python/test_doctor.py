"""`gs.run_check()`, and what `glassine doctor` says of the installation."""

import os
import platform
import re
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import glassine as gs
from command_support import BINARIES, GLASSINE, REPOSITORY, glassine, run
from doctor_support import doctor, expect, follow, mock_package, put
from support import COMMAND

pytestmark = pytest.mark.usefixtures("empty_folder")


class TestRunCheck:
    def test_it_names_the_version_and_the_device(self, capsys):
        assert gs.run_check() is True
        version, verdict = capsys.readouterr().out.splitlines()
        assert version == f"Glassine version: {gs.__version__}"
        assert f"works on this CPU ({gs.runtime.instruction_set()}, " in verdict

    def test_the_product_must_be_4_10_18(self, monkeypatch, capsys):
        operands = []

        def multiply(left, right):
            operands.extend((x.dtype, x.tolist()) for x in (left, right))
            return gs.Tensor([4, 10, 19], gs.float32)

        monkeypatch.setattr(gs.Tensor, "__mul__", multiply)
        with pytest.raises(RuntimeError, match=r"a product gave 19.0 at \[2\], wanted 18"):
            gs.run_check()
        assert operands == [(gs.float32, [1, 2, 3]), (gs.float32, [4, 5, 6])]
        assert "works" not in capsys.readouterr().out

    @pytest.mark.parametrize(
        ("method", "wrong", "message"),
        [
            ("__matmul__", lambda a, b: gs.ops.matmul(a, b) * np.nan, "a matrix product gave nan"),
            ("__matmul__", lambda a, b: a, "a matrix product has the shape"),
            ("sum", lambda x: x.mean(), "a gradient gave"),
            ("__sub__", lambda a, b: a + b, "a compiled function gave 20.0"),
            ("__matmul__", lambda a, b: 1 / 0, "The check of a matrix product failed"),
        ],
    )
    def test_each_computation_is_checked(self, monkeypatch, method, wrong, message):
        monkeypatch.setattr(gs.Tensor, method, wrong)
        with pytest.raises((RuntimeError, ZeroDivisionError), match=message):
            gs.run_check()

    def test_it_passes_without_gradients_and_draws_nothing(self):
        gs.set_seed(1)
        draw = gs.ops.rand(3).tolist()
        gs.set_seed(1)
        with gs.no_grad():
            assert gs.run_check()
        assert gs.ops.rand(3).tolist() == draw


class TestInstallation:
    def test_the_installed_command_finds_its_python_and_computes(self):
        checks = doctor(command=[COMMAND], python=None, PATH="/nowhere", OMP_NUM_THREADS=1)
        expect(checks["python"], "ok", f"{platform.python_version()} at {COMMAND.resolve().parent}/")
        expect(checks["runtime"], "ok", f"{gs.__version__} in ")
        expect(checks["numpy"], "ok", np.__version__)
        expect(checks["computation"], "ok", "right answers on 1 thread")
        expect(checks["profiler"], "ok")
        assert os.listdir() == []

    def test_the_text_has_each_check_of_the_manual_and_the_remedies(self):
        package = mock_package("def run_check(): raise ValueError('two\\n\\x1b[2Jlines')")
        env = os.environ | {"PYTHONPATH": str(package.parent)}
        text = glassine("doctor", "--python", sys.executable, env=env, status=1).stdout
        rows = re.findall(r"^\| (`.*?`) \|", (REPOSITORY / "docs/doctor.md").read_text(), re.MULTILINE)
        statuses = ["ok", "absent", "warning", "failed"]
        names = [name for name in re.findall(r"`([a-z]+)`", " ".join(rows)) if name not in statuses]
        assert sorted(re.findall(rf"^(?:{'|'.join(statuses)}) +(\w+)", text, re.MULTILINE)) == sorted(names)
        assert re.search(r"^failed +computation .* ValueError: two\n +\S+lines\n +-> ", text, re.MULTILINE)
        assert "\x1b" not in text and "\n1 check failed, with " in text

    def test_the_command_alone_is_healthy(self):
        Path("bin").mkdir()
        checks = doctor(command=[shutil.copy(GLASSINE, "bin")], python=None, PATH="/nowhere")
        expect(checks["profiler"], "ok")
        expect(checks["python"], "absent")
        expect(checks["runtime"], "absent", remedy="--python")
        assert "computation" not in checks

    def test_the_library_without_a_python_is_not_said_to_compute(self):
        checks = doctor(python=None, PATH="/nowhere")
        expect(checks["runtime"], "ok", str(BINARIES.parent / "lib"))
        expect(checks["computation"], "absent", remedy="--python")

    def test_a_python_with_the_package_is_preferred_on_path(self):
        mock_package()
        put("first/python3", f'#!/bin/sh\nexec "{sys.executable}" -IS "$@"', 0o755)
        second = put("second/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"', 0o755)
        checks = doctor(python=None, PATH=f"{Path('first').absolute()}:{second.parent}")
        expect(checks["python"], "ok", str(second))

    def test_the_working_folder_is_not_imported_from(self):
        mock_package()
        put("glassine.py", "open('imported', 'w')")
        put("site/sitecustomize.py", "print('a banner, with python=2.7')")
        expect(doctor()["computation"], "ok")
        assert not Path("imported").exists()

    def test_a_python_that_does_not_start_fails(self):
        expect(doctor(status=1, PYTHONHOME="/nowhere")["python"], "failed", "does not work", "PYTHONHOME")

    def test_an_environment_whose_python_is_gone_fails(self):
        Path("bin").mkdir()
        Path("bin/python3").symlink_to("/nowhere/python3.11")
        checks = doctor(command=[shutil.copy(GLASSINE, "bin")], python=None, status=1)
        expect(checks["python"], "failed", "bin/python3 does not work", "Make the environment anew")

    def test_an_unusable_temporary_folder_is_a_warning(self):
        mock_package()
        expect(doctor(TMPDIR="/nowhere")["profiler"], "warning", "not tried", "TMPDIR")

    @pytest.mark.parametrize(
        "words", ["--python /nowhere", "--python .", "--python=", "--timeout 0", "--timeout nan", "extra"]
    )
    def test_bad_usage(self, words):
        result = glassine("doctor", *words.split(), status=2)
        assert result.stdout == "" and words.split()[0].rstrip("=") in result.stderr


class TestComputation:
    def test_a_wrong_answer_fails(self):
        put("site/sitecustomize.py", "import glassine as gs; gs.Tensor.__mul__ = gs.Tensor.__add__")
        expect(doctor(status=1)["computation"], "failed", "a product gave 5.0 at [0], wanted 4")

    @pytest.mark.parametrize(
        ("code", "detail", "remedy"),
        [
            ("def run_check(): os.kill(os.getpid(), signal.SIGILL)", "signal 4", "GLASSINE_ISA=baseline"),
            ("def run_check(): os.kill(os.getpid(), signal.SIGKILL)", "signal 9", "memory"),
            ("def run_check(): os._exit(0)", "without an answer", "faulthandler"),
            ("def run_check(): sys.exit('x' * 5_000_000 + '\\nlast')", "printing: last", "faulthandler"),
            ("import atexit; atexit.register(os.abort)", "Python's exit failed", "faulthandler"),
            ("import ctypes; ctypes.CDLL('libgone.so.2')", "libgone.so.2", "LD_LIBRARY_PATH"),
            ("from . import _core", "`import glassine` failed: ImportError", "--force-reinstall"),
        ],
    )
    def test_a_broken_runtime_fails_and_the_other_checks_go_on(self, code, detail, remedy):
        mock_package(code)
        checks = doctor(status=1)
        expect(checks["computation"], "failed", detail, remedy)
        expect(checks["cores"], "ok")

    def test_a_hang_is_ended_with_its_children(self):
        mock_package(
            "def run_check():\n os.fork() or open('pid', 'w').write(str(os.getpid()))\n time.sleep(60)"
        )
        checks = doctor("--timeout", "2", status=1)
        expect(checks["computation"], "failed", "did not end within 2 s", "--timeout")
        state = run("sh", "-c", "grep State: /proc/$(cat pid)/status || true").stdout
        assert state == "" or "zombie" in state

    def test_it_records_nothing(self):
        mock_package("assert 'MS_PROFILER_OPTIONS' not in os.environ")
        expect(doctor(MS_PROFILER_OPTIONS='{"start": true}')["computation"], "ok")


class TestVersions:
    @pytest.mark.parametrize(
        ("name", "version", "status"),
        [
            ("numpy", "1.26.0", "ok"),
            ("numpy", "1.9.3", "failed"),
            ("torch", "2.10.0+cpu", "ok"),
            ("torch", "2.9.0a0+git1f", "ok"),
            ("torch", "2.8.1", "warning"),
            ("torch", "3.0.0", "warning"),
            ("jax", "0.4.38", "warning"),
            ("mindspore", "2.7.1", "ok"),
        ],
    )
    def test_packages_are_compared_by_number_and_not_imported(self, name, version, status):
        mock_package()
        put(f"site/{name}/__init__.py", "open('imported', 'w')")
        put(f"site/{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
        check = doctor(status=int(status == "failed"))[name]
        expect(check, status, version, "" if status == "ok" else f"pip install '{name}>=")
        assert not Path("imported").exists()

    def test_an_old_python_fails(self):
        mock_package()
        put("site/sitecustomize.py", "import sys; sys.version_info = (3, 9, 2)")
        expect(doctor(status=1)["python"], "failed", "3.9.2", "Python 3.11 or later")

    def test_a_package_of_another_release_is_a_warning(self):
        mock_package("__version__ = '99.0'")
        expect(doctor()["runtime"], "warning", f"but this command is {gs.__version__}")

    def test_the_ranges_are_those_that_are_installed_and_tested(self):
        mock_package()
        checks = doctor()
        project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
        peers = re.findall(r"'((?:torch|jax|mindspore)>=.*?)'", (REPOSITORY / "scripts/peers.sh").read_text())
        assert len(peers) == 3
        for requirement in ["python" + project["requires-python"], *project["dependencies"], *peers]:
            name, bounds = requirement.split(">=")
            assert checks[name]["detail"].endswith(f"(supported: >={bounds})")


class TestMpi:
    MOCK = BINARIES.parent / "lib/libglassine_test_mpi.so"

    @pytest.fixture
    def module(self):
        return put(mock_package() / "libglassine_mpi.so", self.MOCK.read_bytes())

    def test_its_absence_is_a_note(self):
        mock_package()
        expect(doctor()["mpi"], "absent", "built without MPI", "openmpi-bin libopenmpi-dev")

    @pytest.mark.parametrize(
        ("version", "shown"),
        [
            ("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4", "Open MPI v4.1.4"),
            ("MPICH Version:\t4.0.2\nMPICH Release date:\t2022", "MPICH Version: 4.0.2"),
        ],
    )
    def test_its_version_and_launcher_are_named(self, module, version, shown):
        launcher = put("bin/mpirun", "", 0o755)
        expect(doctor(MOCK_MPI=version, PATH=launcher.parent)["mpi"], "ok", f"{shown}; mpirun is {launcher}")
        expect(doctor(MOCK_MPI=version, PATH="/nowhere")["mpi"], "warning", "not on PATH", "openmpi-bin")

    def test_a_module_that_others_can_write_is_not_run(self, module):
        module.chmod(0o666)
        check = doctor(MOCK_MPI="crash", status=1)["mpi"]
        expect(check, "failed", "will not be loaded", "other users can write it")
        follow(check["remedy"])
        assert "Mock 1" in doctor(MOCK_MPI="Mock 1")["mpi"]["detail"]

    def test_a_missing_library_is_named(self, module):
        module.write_bytes(module.read_bytes().replace(b"libc.so.6", b"libq.so.6"))
        expect(doctor()["mpi"], "warning", "needs libq.so.6, which is missing", "openmpi-bin")

    @pytest.mark.parametrize(("fault", "detail"), [("crash", "signal 6"), ("hang", "did not end")])
    def test_a_broken_module_fails(self, module, fault, detail):
        check = doctor("--timeout", "2", MOCK_MPI=fault, status=1)["mpi"]
        expect(check, "failed", detail, "Build Glassine")
        assert ("raise --timeout" in check["remedy"]) == (fault == "hang")

    @pytest.mark.skipif(
        not (Path(gs.__file__).with_name("libglassine_mpi.so").exists() and shutil.which("ompi_info")),
        reason="built without Open MPI",
    )
    def test_the_real_module_agrees_with_ompi_info(self):
        expect(doctor()["mpi"], "ok", run("ompi_info", "--version").stdout.splitlines()[0])
