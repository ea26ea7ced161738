"""A small model to record, and ways to read what was recorded."""

import contextlib
import os
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import glassine as gs
from command_support import table
from glassine import nn


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Dense(8, 8)

    def construct(self, x):
        hidden = self.mlp(x)
        return gs.ops.tanh(hidden) * x


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([Block() for _ in range(4)])

    def construct(self, x):
        for block in self.blocks:
            x = block(x)
        return x.sum()


def work(rows):
    """One kernel, which its shape tells from others."""
    return gs.ops.exp(gs.ops.ones(1).broadcast_to((rows,))).asnumpy()


def sizes_of_work(folder):
    """The step and the `rows` of each `work`."""
    return [
        (row.get("Step Id", ""), int(row["Output Shapes"].strip('"')))
        for row in kernel_rows(folder)
        if row["Name"] == "exp"
    ]


def cycles(parent="out"):
    return sorted(Path(parent).glob("*_ascend_ms"))


def tables(folder):
    return {path.name for path in Path(folder).glob("ASCEND_PROFILER_OUTPUT/*")}


def kernel_rows(folder):
    return table(Path(folder) / "ASCEND_PROFILER_OUTPUT/kernel_details.csv")


def rows(folder, sql):
    with ignoring(gs.profiler.TraceWarning):
        columns = gs.profiler.load(folder).query(sql)
    return list(zip(*(column.tolist() for column in columns.values()), strict=True))


def column(folder, sql):
    return [row[0] for row in rows(folder, sql)]


@contextlib.contextmanager
def ignoring(category):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", category)
        yield


def python(code, *before, status=0, **variables):
    """Runs `code` in a new interpreter, behind the command `before`, with this module's names."""
    Path("job.py").write_text(
        "import glassine as gs\nfrom glassine.profiler import *\n"
        "def work(rows): return gs.ops.exp(gs.ops.ones(1).broadcast_to((rows,))).asnumpy()\n"
        + textwrap.dedent(code)
    )
    result = subprocess.run(
        [*before, sys.executable, "job.py"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == status, result.stderr
    return result
