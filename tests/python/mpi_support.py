"""Starts jobs of several ranks."""

import os
import subprocess
import textwrap

from support import ROOT, python_command

MPIRUN = ROOT / "scripts/local_mpirun.sh"
PRELUDE = """
import json, os, signal, time
import numpy as np
from glassine import communication
from glassine.communication import comm_func as f
communication.init()
rank, size = communication.get_rank(), communication.get_group_size()
def say(value):
    os.write(1, (json.dumps(value) + "\\n").encode())
"""


def rank_command(*parts):
    return python_command("\n".join(map(textwrap.dedent, (PRELUDE, *parts))))


def launch(ranks, command, fails=False, before=(), **environment):
    """One rank needs no launcher."""
    launcher = [MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    env = os.environ | {"GLASSINE_COLLECTIVE_TIMEOUT": "60"} | environment
    done = subprocess.run(
        [*before, *launcher, *command],
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
        stdin=subprocess.DEVNULL,
    )
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return done
