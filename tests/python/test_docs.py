"""The manual's Python runs, and its generated page is current."""

import re
import sys

import pytest

from support import ROOT, run

PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_their_comments_say(page, empty_folder):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    promised = re.findall(r"^\s*print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert run([sys.executable, "-c", code]).splitlines() == promised


def test_the_op_table_is_current():
    assert run([sys.executable, ROOT / "scripts/op_table.py"]) == (ROOT / "docs/ops.md").read_text()
