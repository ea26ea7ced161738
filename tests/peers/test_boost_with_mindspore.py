"""Boost's schedules, groups, head, centralisation and accumulation against the real MindSpore."""

import json
import sys
from pathlib import Path

import numpy as np

from support import ROOT, run


def test_boost_gives_mindspores_results(tmp_path):
    script = Path(__file__).with_name("boost_results.py")
    ours, theirs = (
        json.loads(run([python, script, package], cwd=tmp_path).splitlines()[-1])
        for python, package in (
            (sys.executable, "glassine"),
            (ROOT / ".peers/mindspore/bin/python", "mindspore"),
        )
    )
    for exact in ("continuous", "interval", "groups", "centred"):
        assert ours[exact] == theirs[exact]
    for close in ("head", "weights"):
        for own, other in zip(ours[close], theirs[close], strict=True):
            np.testing.assert_allclose(own, other, 1e-5, 1e-6)
