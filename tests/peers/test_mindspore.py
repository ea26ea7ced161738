"""One script, under the real MindSpore and under Glassine."""

import json
import sys
from pathlib import Path

import pytest

from support import ROOT, run


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours == theirs | {"values": pytest.approx(theirs["values"], rel=1e-4, abs=1e-5)}
        return
    assert isinstance(ours, list)
    for mine, expected in zip(ours, theirs, strict=True):
        assert_same(mine, expected)


def test_a_script_ports_by_its_import(tmp_path):
    script = Path(__file__).with_name("ported_script.py")
    ours, theirs = (
        json.loads(run([python, script, package], cwd=tmp_path).splitlines()[-1])
        for python, package in (
            (sys.executable, "glassine"),
            (ROOT / ".peers/mindspore/bin/python", "mindspore"),
        )
    )
    assert ours["names"] == theirs["names"]
    assert_same(ours["results"], theirs["results"])
