"""Each op of the tile language, and random programs of them, against NumPy and under ragged tiles."""

import math
import re

import numpy as np
import pytest

import glassine.tile as pypto
from glassine.tile import DYNAMIC, Tensor
from support import ROOT, threads

_generator = np.random.default_rng(0)
INPUTS = {
    "x": _generator.uniform(-0.9, 0.9, (7, 11)).astype(np.float32),
    "y": _generator.uniform(1.1, 3, (7, 11)).astype(np.float32),
    "i": _generator.integers(-20, 20, (7, 11), np.int32),
    "j": _generator.integers(1, 7, (7, 11), np.int32),
}
NUMPY = {**vars(np), "erf": np.vectorize(math.erf), "erfc": np.vectorize(math.erfc)}


def changed(x, key, value, adds=False):
    x = x.copy()
    np.add.at(x, key, value) if adds else x.__setitem__(key, value)
    return x


def calls(functions, arguments):
    return dict.fromkeys(f"{function}({arguments})" for function in functions.split())


# Ours, and NumPy's where that differs.
CASES = {
    **calls("abs sign exp exp2 expm1 log1p erf erfc sin cos tan sinh cosh tanh cbrt", "x"),
    **calls("sqrt log log2 log10 reciprocal", "y"),
    **calls("ceil floor round trunc signbit", "x * 5"),
    **calls("add hypot fmod remainder", "x, y"),
    **calls("maximum minimum bitwise_and bitwise_or bitwise_xor", "i, j"),
    **{f"a{call}": f"arc{call}" for call in calls("sin cos tan sinh tanh", "x")},
    **dict(zip(calls("eq ne lt le", "i, j"), ["i == j", "i != j", "i < j", "i <= j"], strict=True)),
    **dict.fromkeys(
        ["1 - x * 2 / y + 3 / y", "-x + y[0] * x[:, 3:4]", "i // j + i % j", "~i ^ j << 2", "~(i > 0)"]
    ),
    **dict.fromkeys(
        ["x**2 + x**3 + y**x + 2**x", "x[None, 1:6:2, ..., -4:]", "(x * 2)[::3, 5]", "x[2, 3] * y"]
    ),
    **dict.fromkeys(
        ["where(i > 0, x, 2)", "clip(x, -0.5, 0.25)", "round(x, 2)", "isnan(log(x))", "bitwise_not(i)"]
    ),
    **dict.fromkeys(
        ["logical_and(i, j - 1)", "logical_or(i > 3, j > 3)", "logical_not(i)", "isfinite(x / i)"]
    ),
    **dict.fromkeys(
        ["sum(x, 0)", "amax(x, 1)", "amin(i, 0)", "mean(x)", "prod(y, 1)", "cumsum(i, 1)", "cumprod(y, 0)"]
    ),
    **dict.fromkeys(
        [
            "argmax(x, 1)",
            "argmin(x, 0)",
            "argsort(x, 0)",
            "tril(x, 1)",
            "triu(i, -2)",
            "reshape(x + 1, [11, 7])",
        ]
    ),
    **dict.fromkeys(
        ["arange(3, 20, 4)", "arange(0.5, 2.0, 0.25)", "zeros([2, 3]) + ones([3])", "full([9, 9], 2.5)"]
    ),
    "acosh(y) + atan2(x, y)": "arccosh(y) + arctan2(x, y)",
    "sub(x, y, alpha=2) + mul(x, y) + div(neg(x), y) + pow(y, 0.3)": "x - 2 * y + x * y - x / y + y**0.3",
    "axpy_(clone(x), y, 3)": "x + 3 * y",
    "gt(i, j) | ge(j, 6)": "(i > j) | (j >= 6)",
    "floor_div(i, j) + 100 * ceil_div(i, j)": "floor(i / j) + 100 * ceil(i / j)",
    "bitwise_left_shift(i, j) + bitwise_right_shift(i, j)": "(i << j) + (i >> j)",
    "rsqrt(y) + relu(x) + sigmoid(x)": "y**-0.5 + x.clip(0) + 1 / (1 + exp(-x))",
    "lrelu(x, 0.1) + prelu(x, y[0])": "where(x < 0, x * 0.1 + x * y[0], 2 * x)",
    "cast(x * 9, DT_INT8)": "trunc(x * 9)",
    "cast(i / 2, DT_INT32, CastMode.CAST_RINT)": "rint(i / 2)",
    "cast(i / 2, DT_INT16, CastMode.CAST_ROUND)": "sign(i) * floor(abs(i) / 2 + 0.5)",
    "cast(i / 2, DT_INT64, CastMode.CAST_FLOOR)": "i // 2",
    "cast(i / 4, DT_INT64, CastMode.CAST_CEIL)": "ceil(i / 4)",
    "cast(cast(x, DT_FP16), DT_DOUBLE)": "x.astype(float16)",
    "x - sum(x, [0, 1], True)": "x - x.sum()",
    "var(x, 1, keepdim=True) + var(x, 0, correction=0)": "x.var(1, ddof=1, keepdims=True) + x.var(0)",
    "softmax(x, 0)": "exp(x) / exp(x).sum(0)",
    "rms_norm(x, y[0], 0.1)": "x / sqrt((x * x).mean(1, keepdims=True) + 0.1) * y[0]",
    "topk(x, 3)[0] + topk(x, 3, 1, False)[1]": "-sort(-x)[:, :3] + argsort(x)[:, :3]",
    "matmul(x, y, b_trans=True) + transpose(x + 1, 0, 1)[:7]": "x @ y.T + (x + 1).T[:7]",
    "permute(unsqueeze(x * 2, 1), [2, 0, 1])": "(x * 2).T[:, :, None]",
    "unsqueeze(x.sum(1), 1) * x.sum(1)": "outer(x.sum(1), x.sum(1))",
    "concat([x, y * 2, x[:, :1]], 1)": "hstack([x, y * 2, x[:, :1]])",
    "expand_clone(x[:, :1], [2, 7, 5])": "broadcast_to(x[:, :1], [2, 7, 5])",
    "pad(x, [1, 2, 0, 3], value=9)": "pad(x, [(0, 3), (1, 2)], constant_values=9)",
    "fillpad(view(x, [4, 4], [5, 8], valid_shape=[2, 3])) + 1": "pad(x[5:, 8:], [(0, 2), (0, 1)]) + 1",
    "view(x[1:3, 2:6], dtype=DT_UINT16)": "x[1:3, 2:6].copy().view(uint16)",
    "gather(x, 0, j[:5, :9])": "take_along_axis(x[:, :9], j[:5, :9], 0)",
    "index_select(x, 1, j[:3, :6])": "x[:, j[:3, :6]]",
    "gcd(i * 6, j * 4) + gcd(i, 12) + gcd(i, i)": None,
    "scatter_(clone(x), 0, j[:1], y)": "changed(x, (j[:1], arange(11)), y[:1])",
    "x * symbolic_scalar(7).min(3) if symbolic_scalar(True) else y": "x * 3",
    "one_hot(j, 8)": "eye(8)[j]",
    "scatter(x, 0, j, y, reduce='add')": "changed(x, (j, arange(11)), y, True)",
    "scatter(x, 1, j[:4, :2], 5.0)": "changed(x, (arange(4)[:, None], j[:4, :2]), 5)",
    "index_add(x, 1, j[0], y, alpha=2)": "changed(x, (slice(None), j[0]), 2 * y, True)",
    "scatter_update(clone(x), 0, j[0, :3], y[:3])": "changed(x, j[0, :3], y[:3])",
    "[(z := clone(x)), index_put_(z, (j[0, :3],), y[0], True)][0]": "changed(x, j[0, :3], y[0], True)",
}


@pytest.mark.parametrize("ours", CASES)
def test_an_op_gives_numpys_values(ours):
    with np.errstate(all="ignore"):
        expected = np.asarray(eval(CASES[ours] or ours, {**NUMPY, **INPUTS, "changed": changed}), np.float64)

    @pypto.jit
    def kernel(x: Tensor, y: Tensor, i: Tensor, j: Tensor, out: Tensor):
        pypto.set_vec_tile_shapes(4, 8)
        result = eval(ours, {**vars(pypto), "x": x, "y": y, "i": i, "j": j})
        assert result.shape == out.shape
        out.move(pypto.cast(result, pypto.DT_DOUBLE))

    out = np.full(expected.shape, np.nan)
    kernel(*INPUTS.values(), out)
    np.testing.assert_allclose(out, expected, 1e-5, 1e-5)


def test_every_function_has_a_case():
    code = "".join([*CASES, *(path.read_text() for path in ROOT.glob("tests/python/test_tile*.py"))])
    functions = [name for name in pypto.__all__ if name.islower() and callable(getattr(pypto, name))]
    assert [name for name in functions if not re.search(rf"\b{name}\(", code)] == []


def random_program(seed):
    """Lines that NumPy and a kernel both run, on square tensors a, b and c that they read and write."""
    random = np.random.default_rng(seed)

    def operand():
        name = random.choice(["a", "b", "c", "t"])
        forms = [
            "{}",
            "{}",
            "{}",
            "swap({})",
            "{}[1]",
            "{}[:, 2:3]",
            "rows({})",
            "columns({})",
            "dot({0}, {0})",
        ]
        return random.choice(forms).format(name)

    lines = ["t = a * 0.5"]
    for _ in range(5):
        value = f"tanh({random.choice(list('abct'))} {random.choice(list('+-*'))} {operand()})"
        target, other = random.choice(list("abct"), 2)
        lines += [
            f"tiles({random.integers(1, 7)}, {random.integers(1, 7)})",
            random.choice(
                [
                    f"t = {value}",
                    f"{target}[:] = {value}",
                    f"{target}[1:] = {value}[:-1]",
                    f"{target}[:, :2] = {other}[:, -2:]",
                    f"for i in loop(1, a.shape[0]):\n    {target}[i] = {value}[i - 1]",
                    f"for i in loop(a.shape[0]):\n    if i % 2: {target}[:, i] += {other}[i]",
                ]
            ),
        ]
    return "\n".join([*lines, "c += t"])


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_gives_numpys_values(seed):
    def tiles(rows, columns):
        pypto.set_vec_tile_shapes(rows, columns)
        pypto.set_cube_tile_shapes([rows, rows], [2, 4], [columns, columns])

    square = Tensor([DYNAMIC, DYNAMIC])
    program = random_program(seed)

    @pypto.jit
    def kernel(a: square, b: square, c: square):
        words = {"rows": lambda x: x.sum(1, True), "columns": lambda x: x.amax(0), "dot": pypto.matmul}
        exec(
            program, {**vars(pypto), **words, "swap": lambda x: x.transpose(0, 1), "tiles": tiles, **locals()}
        )

    words = {"rows": lambda x: x.sum(1, keepdims=True), "columns": lambda x: x.max(0), "swap": np.transpose}
    for size in (4, 9):
        found = np.random.default_rng(seed).uniform(-1, 1, (3, size, size)).astype(np.float32)
        expected = dict(zip("abc", found.copy(), strict=True))
        exec(program, {**NUMPY, **words, **expected, "loop": range, "tiles": lambda *_: None})
        with threads(2):
            kernel(*found)
        np.testing.assert_allclose(found, list(expected.values()), 1e-3, 1e-4, err_msg=program)
