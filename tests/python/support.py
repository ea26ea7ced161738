"""What several test files share."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import glassine as gs

ROOT = Path(__file__).resolve().parents[2]
BINARIES = Path(os.environ.get("GLASSINE_BUILD_DIR", ROOT / "build")) / "bin"
COMMAND = Path(sys.executable).parent / "glassine"


def python_command(code):
    return [
        sys.executable,
        "-c",
        "import glassine as gs\nfrom glassine import mint, nn, ops\n" + textwrap.dedent(code),
    ]


def run(command, cwd=None, **environment):
    """Runs a program that must succeed, and returns its standard output."""
    env = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **environment):
    return run(python_command(code), **environment)


@contextmanager
def threads(count):
    previous = gs.runtime.get_num_threads()
    gs.runtime.set_num_threads(count)
    try:
        yield
    finally:
        gs.runtime.set_num_threads(previous)


def counted(counter, function, *args):
    """How much one of the runtime's counters rises during a call."""
    before = getattr(gs.runtime.counters(), counter)
    function(*args)
    return getattr(gs.runtime.counters(), counter) - before
