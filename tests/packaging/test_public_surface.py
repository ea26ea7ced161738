"""What has been public stays so. A line of the kept list may change only if old programs survive it."""

import inspect
import re
import runpy
import sys

from support import ROOT, run

SCRIPT = ROOT / "scripts/public_surface.py"


def test_no_name_flag_or_key_is_gone_or_changed():
    kept = (ROOT / "tests/data/public_surface.txt").read_text().splitlines()
    present = run([sys.executable, SCRIPT]).splitlines()
    assert sorted(set(kept) - set(present)) == [], "programs rely on these"
    assert sorted(set(present) - set(kept)) == [], f"if these are meant to be public, run {SCRIPT.name}"


def has_words(value):
    """A native function's text starts with its signatures."""
    text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
    return bool(re.sub(r"(?m)^\w+\(.*\) -> .*$|^Overloaded function\.$", "", text or "").strip())


def test_every_public_name_has_a_docstring():
    lacking = [
        path
        for path, value in runpy.run_path(str(SCRIPT))["public_objects"]()
        # A cell's own docstring says what it computes.
        if (callable(value) or isinstance(value, property))
        and not path.endswith(".construct")
        and not has_words(value)
    ]
    assert lacking == []
