"""The ops and their numerics once more under each lesser instruction set that the host has."""

import sys
from pathlib import Path

import pytest

import glassine as gs
from support import run, run_python

LEVELS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize("isa", LEVELS)
def test_ops(isa):
    if LEVELS.index(isa) > LEVELS.index(gs.runtime.instruction_set()):
        pytest.skip(f"this processor lacks {isa}")
    assert run_python("print(gs.runtime.instruction_set())", GLASSINE_ISA=isa) == f"{isa}\n"
    if isa != gs.runtime.instruction_set():
        files = [Path(__file__).with_name(f"test_{name}.py") for name in ("ops", "numerics", "products")]
        run([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files], GLASSINE_ISA=isa)


def test_an_unknown_instruction_set_is_named():
    code = """
        try:
            ops.ones(2)
        except ValueError as error:
            print(error)
    """
    assert run_python(code, GLASSINE_ISA="sse9").startswith(
        "GLASSINE_ISA is 'sse9'; of baseline, avx2 and avx512"
    )
