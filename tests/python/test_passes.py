"""Each pass does its work, shows it, can be switched off and changes no result; the ways of launching."""

import re

import numpy as np
import pytest

import glassine as gs
from glassine import Tensor, mint, ops
from support import counted, run_python, threads

F = mint.nn.functional
PASSES = ["fold", "simplify", "cse", "layout", "dce", "fuse", "epilogue", "reuse"]


def compile_and_list(folder, function, *inputs, **options):
    """Its result, and the dumps by stage."""
    result = gs.jit(function, dump_path=folder, **options)(*inputs)
    return result, {
        path.stem.partition("_")[2]: path.read_text() for path in sorted(folder.glob("graph_*/*.txt"))
    }


def products(x):
    for _ in range(6):
        x = x @ x / 8
    return x


# A function, a pattern in the last listing of its launches, and its count with and without the pass.
CASES = {
    "fold": (lambda x: x + (ops.ones(()) + ops.ones(())).sqrt(), "sqrt v", 0, 1),
    "simplify": (lambda x: x.neg().neg() * ops.ones_like(x), "(neg|mul) v", 0, 3),
    "cse": (lambda x: (x @ x).exp() + (x @ x).exp(), "launch matmul", 1, 2),
    "layout": (lambda x: (x.exp() + 1).reshape(-1).sin(), "launch", 1, 2),
    "dce": (lambda x: (x @ x, x + 1)[1], "launch", 1, 2),
    "fuse": (lambda x: (x.exp() + 1).sum(), "launch", 1, 3),
    "epilogue": (lambda x: (x @ x + 1).relu(), "launch", 1, 2),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pass_does_its_work_and_can_be_switched_off(name, tmp_path):
    function, pattern, *counts = CASES[name]
    x = ops.rand(8, 8)
    for disabled, count in zip(([], [name]), counts, strict=True):
        result, dumps = compile_and_list(tmp_path / str(count), function, x, disable_passes=disabled)
        np.testing.assert_array_equal(result, function(x))
        assert [stage for stage in dumps if stage in PASSES] == [
            stage for stage in PASSES if stage not in disabled
        ]
        assert len(re.findall(pattern, list(dumps.values())[-2])) == count


def test_buffers_are_reused(tmp_path):
    x = ops.rand(8, 8)
    _, dumps = compile_and_list(tmp_path / "on", products, x, disable_passes=["epilogue"])
    result, plain = compile_and_list(tmp_path / "off", products, x, disable_passes=["epilogue", "reuse"])
    assert (dumps["reuse"].split()[2], plain["arena"].split()[2]) == (str(2 * 256), str(11 * 256))
    np.testing.assert_array_equal(result, products(x))


def test_the_environment_switches_passes_off_and_dumps(tmp_path):
    code = "print(gs.explain(lambda x: x.sin().cos(), ops.ones(2)).graphs[0].launches)"
    assert run_python(code, GLASSINE_DISABLE_PASSES="cse, fuse", GLASSINE_DUMP_GRAPHS=tmp_path) == "2\n"
    assert "= cos %" in (tmp_path / "graph_1/0_lower.txt").read_text()


def test_a_dump_that_cannot_be_written_says_where(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        gs.jit(ops.sin, dump_path=tmp_path / "file")(ops.ones(1))


def test_simplifications_keep_signed_zeros_and_nan():
    def function(x):
        zero, one = ops.zeros_like(x), ops.ones_like(x)
        return ops.stack(
            [x + zero, x - zero, x * zero, x * one, x / one, one / zero, zero * -one, x.maximum(x), x - x]
        )

    x = Tensor([0.0, -0.0, np.nan, np.inf, 1e-45, -3.0])
    assert gs.jit(function)(x).asnumpy().tobytes() == function(x).asnumpy().tobytes()


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [((3, 701), 5, 333), ((1500,), 16, 130), ((7,), 300, 9)]
)
def test_an_epilogue_in_tiles(count, rows, depth, columns):
    rng = np.random.default_rng(0)
    x, weight, bias = (
        rng.normal(size=shape).astype(np.float32) for shape in ((*rows, depth), (columns, depth), (columns,))
    )
    residual = rng.normal(size=(columns, *rows[::-1])).astype(np.float32).T

    def function(x, weight, bias, residual):
        y = F.linear(x, weight, bias)
        return y, y.relu() + residual * ops.arange(columns)

    inputs = [*map(Tensor, (x, weight, bias)), Tensor(residual.T).permute(*range(len(rows), -1, -1))]
    with threads(count):
        found = gs.jit(function)(*inputs)
    y = x @ weight.T + bias
    np.testing.assert_allclose(found[0], y, 1e-4, 1e-4)
    np.testing.assert_allclose(found[1], np.maximum(y, 0) + residual * np.arange(columns), 1e-4, 1e-3)


@pytest.mark.parametrize("batch", [1, 12, 13])
def test_an_epilogue_image_by_image(batch):
    def function(x, weight, scale):
        return (F.conv2d(x, weight, padding=1) * scale).relu()

    inputs = ops.randn(batch, 48, 48, 3).permute(0, 3, 1, 2), ops.randn(16, 3, 3, 3), ops.randn(16, 1, 1)
    compiled = gs.jit(function)
    np.testing.assert_allclose(compiled(*inputs), function(*inputs), 1e-5, 1e-5)
    assert counted("launches", compiled, *inputs) == 1


def test_an_epilogue_does_not_overwrite_what_its_product_reads():
    x, weight = ops.rand(4096, 64), ops.rand(64, 64)
    expected = x + x @ weight
    gs.jit(lambda: x.add_(x @ weight))()
    np.testing.assert_allclose(x, expected, 1e-5)


def test_a_kernel_writes_over_an_input_that_nothing_needs(tmp_path):
    def chain(x):
        y = x.exp()
        for _ in range(3):
            y = y - y.mean(1, True)
        return y.sum(1)

    def keeps_its_input(x):
        y = x.exp()
        return ((y - y.mean(1, True)).cumsum(1) + y.T).sum(1)

    x = np.random.default_rng(0).random((256, 256), np.float32)
    result, dumps = compile_and_list(tmp_path, chain, Tensor(x))
    np.testing.assert_allclose(result, 0, atol=1e-3)
    assert int(dumps["reuse"].split()[2]) < 1.1 * x.nbytes
    y = np.exp(x.astype(np.float64))
    expected = ((y - y.mean(1, keepdims=True)).cumsum(1) + y.T).sum(1)
    np.testing.assert_allclose(gs.jit(keeps_its_input)(Tensor(x)), expected, atol=1e-2)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(3001, 37), (37, 3001), (5, 3), (0, 4)])
def test_sums_over_the_same_axes_share_a_kernel(shape, axis, count):
    def sums(x, y):
        return x.sum(axis), (x * y).sum(axis), y.int().sum(axis)

    x, y = np.random.default_rng(0).normal(0, 9, (2, *shape)).astype(np.float32)
    compiled = gs.jit(sums)
    with threads(count):
        found = compiled(Tensor(x), Tensor(y))
        assert counted("launches", compiled, Tensor(x), Tensor(y)) == 1
    for result, terms in zip(found, (x, x * y, y.astype(np.int32)), strict=True):
        np.testing.assert_allclose(result, terms.sum(axis, np.float64), 1e-6)


@pytest.mark.parametrize(("count", "rows"), [(7, 16), (8, 17), (32, 100)])
def test_sums_of_columns_that_threads_share_out(count, rows):
    x = np.random.default_rng(0).normal(size=(rows, 8190)).astype(np.float32)
    with threads(count):
        found = gs.jit(lambda x: (x.tanh().sum(0), x.exp().sum(0)))(Tensor(x))
    np.testing.assert_allclose(found[0], np.tanh(x).sum(0), atol=1e-4)
    np.testing.assert_allclose(found[1], np.exp(x).sum(0), 1e-5)


@pytest.fixture
def plain_launches():
    yield
    gs.runtime.set_kernel_launch_group(1)
    gs.runtime.set_kernel_launch_capture(False)


@pytest.mark.parametrize(("skipped", "segments"), [(None, 1), (["MatMul"], 2), (["add"], 1), (["mat"], 1)])
def test_captured_launches(plain_launches, skipped, segments):
    def function(x, y):
        return (x + y).relu() @ y + x

    gs.runtime.set_kernel_launch_capture(True, skipped)
    compiled = gs.jit(function, jit_level="O0")
    for size in (4, 4, 300, 4):
        x, y = ops.randn(size, size), ops.randn(size, size)
        np.testing.assert_array_equal(compiled(x, y), function(x, y))
        assert counted("launches", compiled, x, y) == 4
    assert {graph.batches for graph in gs.explain(compiled).graphs} == {segments}
    gs.runtime.set_kernel_launch_capture(False)
    np.testing.assert_array_equal(compiled(x, y), function(x, y))
    assert gs.explain(compiled).graphs[-1].batches == 0


def test_independent_branches_run_in_groups(plain_launches):
    weights, state = [ops.rand(48, 48) / 48 for _ in range(6)], ops.zeros((48, 48))

    def function(x, rows):
        branches = [((x @ weight).tanh() @ weight)[rows] for weight in weights]
        state.add_(sum(branches))
        return branches

    gs.runtime.set_kernel_launch_group(2, 4)
    compiled, x = gs.jit(function), ops.rand(48, 48)
    for _ in range(20):
        np.testing.assert_array_equal(compiled(x, ops.arange(48)), function(x, ops.arange(48)))
    before = state.tolist()
    with pytest.raises(IndexError):
        compiled(x, ops.arange(1, 49))
    assert state.tolist() == before
    assert gs.explain(lambda x: [x @ weight for weight in weights], x).graphs[0].batches == 1


def test_bad_ways_of_launching(plain_launches):
    for arguments in [(0, 8), (2, 0), (3, 8)]:
        with pytest.raises(ValueError, match="set_kernel_launch_group"):
            gs.runtime.set_kernel_launch_group(*arguments)
    for arguments in [(1,), (True, "matmul"), (True, [1])]:
        with pytest.raises(TypeError, match="set_kernel_launch_capture"):
            gs.runtime.set_kernel_launch_capture(*arguments)
    gs.runtime.set_kernel_launch_capture(True)
    with pytest.raises(RuntimeError, match="either captured or run in groups"):
        gs.runtime.set_kernel_launch_group()
