"""Random programs with changing shapes give eager's results however they are compiled.

GLASSINE_TEST_PROGRAMS sets how many.
"""

import os
import random

import numpy as np
import pytest

import glassine as gs
from shape_programs import Program

COUNT = int(os.environ.get("GLASSINE_TEST_PROGRAMS", "150"))
FIRST = int(os.environ.get("GLASSINE_TEST_FIRST_PROGRAM", "0"))
PASSES = ["fold", "simplify", "cse", "layout", "dce", "fuse", "epilogue", "reuse"]


def declared(program):
    def function(x, y, z):
        return program(x, y, z)

    free = gs.Tensor(shape=None, dtype=gs.float64)
    return gs.enable_dynamic(x=free, y=free, z=free)(gs.jit(function))


def in_groups(function):
    def run(*inputs):
        gs.runtime.set_kernel_launch_group()
        try:
            return function(*inputs)
        finally:
            gs.runtime.set_kernel_launch_group(1)

    return run


def outcome(function, arrays, seed):
    gs.manual_seed(seed)
    inputs = [gs.Tensor(x) for x in arrays]
    return [x.asnumpy() for x in function(*inputs) + inputs]


def check(seed):
    program, rng = Program(seed), random.Random(seed)
    functions = {level: gs.jit(program, jit_level=level) for level in ("O0", "O1", "O2")}
    functions["declared"] = declared(program)
    functions["some passes"] = in_groups(gs.jit(program, disable_passes=rng.sample(PASSES, 2)))
    functions["trace"] = gs.jit(program, capture_mode="trace")
    sizes = [(rng.randint(1, 9), rng.choice([1, 2, 3, 5, 8, 19, 40])) for _ in range(4)]
    for call, (a, b) in enumerate([*sizes, sizes[1]]):
        arrays = program.inputs(seed + call, a=a, b=b)
        expected = outcome(program, arrays, call)
        for name, function in list(functions.items()):
            try:
                found = outcome(function, arrays, call)
            except RuntimeError as error:
                assert name == "trace" and "graph break at" in str(error), f"seed {seed}, {name}: {error}"
                del functions[name]
                continue
            for actual, wanted in zip(found, expected, strict=True):
                np.testing.assert_allclose(
                    actual, wanted, 1e-11, 1e-11, err_msg=f"seed {seed}, {name}, call {call}", strict=True
                )
    return gs.explain(functions["O1"]), functions.get("trace")


def test_every_level_gives_eagers_results():
    accounts = [check(seed) for seed in range(FIRST, FIRST + COUNT)]
    # The programs do reach what is to be tested.
    assert (
        sum(any(g.is_dynamic and g.runs > 1 for g in account.graphs) for account, _ in accounts) > COUNT / 2
    )
    assert sum(bool(account.breaks) for account, _ in accounts) > COUNT / 20
    assert sum(gs.explain(traced).replays > 0 for _, traced in accounts if traced) > COUNT / 3


@pytest.mark.parametrize("mode", ["ast", "bytecode", "trace"])
def test_the_worked_example_of_every_mode(mode):
    function = gs.jit(lambda x, y, z: x @ y + z, capture_mode=mode)
    for _ in range(2):
        assert function(*map(gs.ops.ones, [(2, 3), (3, 4), (2, 4)])).tolist() == [[4] * 4] * 2
