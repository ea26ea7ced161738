"""Runs `glassine doctor` on a mock of the package, which is quick to import and easy to break."""

import json
import os
import subprocess
import sys
from pathlib import Path

import glassine as gs
from command_support import GLASSINE, run

MOCK_PACKAGE = f"""
import os, signal, sys, time, types
__version__ = "{gs.__version__}"
runtime = types.SimpleNamespace(get_num_threads=lambda: 1)
def run_check(): pass
"""
# The doctor reads these, and the machine that runs the tests may have set them.
SETTINGS = ("CUDA", "ASCEND", "OMP_NUM_THREADS", "GLASSINE_ISA")


def put(path, text="", mode=0o644):
    path = Path(path).absolute()
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    path.chmod(mode)
    return path


def mock_package(more=""):
    """In `site`, which `doctor` below puts on PYTHONPATH."""
    return put("site/glassine/__init__.py", MOCK_PACKAGE + more).parent


def doctor(*flags, command=(GLASSINE,), python=sys.executable, status=0, **variables):
    """The checks by name. A variable of None is unset."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    env |= {"PYTHONPATH": Path("site").absolute(), "PYTHONDONTWRITEBYTECODE": 1, **variables}
    env = {name: str(value) for name, value in env.items() if value is not None}
    flags += ("--python", python) if python else ()
    report = json.loads(run(*command, "doctor", "--json", *flags, status=status, env=env).stdout)
    assert (report["format"], report["ok"]) == (1, status == 0)
    for check in report["checks"]:
        assert check["remedy"] or check["status"] in ("ok", "absent"), check
    return {check["name"]: check for check in report["checks"]}


def expect(check, status, detail="", remedy=""):
    assert check["status"] == status and detail in check["detail"], check
    assert remedy in (check["remedy"] or ""), check


def follow(remedy):
    """Runs the command that ends it."""
    subprocess.run(remedy.rsplit("Run: ", 1)[1], shell=True, check=True)
