"""What the tile language says to a kernel or an argument that is wrong."""

import re
import textwrap

import numpy as np
import pytest

import glassine as gs
import glassine.tile as pypto
from glassine.tile import DT_FP32, DYNAMIC, STATIC, Tensor
from support import threads


def kernel_of(body):
    """With its body from line 2 of kernel.py."""
    head = "def kernel(x: Tensor([DYNAMIC, 4]), at: Tensor, out: Tensor([DYNAMIC, 4])):\n"
    scope = dict(vars(pypto))
    exec(compile(head + textwrap.indent(body, "    "), "kernel.py", "exec"), scope)
    return pypto.jit(scope["kernel"])


# Each with its error, the line that is named and the words. `at` holds 0, 10, -1 and 2**62.
WHILE_RUNNING = [
    (
        "for i in loop(0, 10, 4):\n out[i:] = view(x, [4, 4], [i, 0])",
        IndexError,
        3,
        "8 to 11 .* size 10; .* valid_shape",
    ),
    (
        "for i in loop(3, parallel=True):\n assemble(x[:4], [4 * i, 0], out)",
        IndexError,
        3,
        "assemble: elements 8 to 11",
    ),
    ("assemble(x[:1], [at[2], 0], out)", IndexError, 2, "elements -1 to -1 of axis 0"),
    ("y = x[:1]\nout[at[1]] = y", IndexError, 3, "index 10 is out of bounds for axis 0, which has 10"),
    ("out[at[3] :] = x[:1]", IndexError, 2, "out of bounds"),
    ("out[at[at[1]]] = 1.0", IndexError, 2, "index 10 is out of bounds for axis 0, which has 4"),
    ("out[:, 2:5] = 1.0", IndexError, 2, "elements 2 to 4 of axis 1"),
    ("out[0] = view(x, [4, 4], [8, 0], valid_shape=[2, 4])[2]", IndexError, 2, "index 2 .* 2 valid"),
    (
        "y = index_select(x, 0, at[:1])\nz = index_select(x, 0, at[1:2])\nout[:1] = y + z",
        IndexError,
        3,
        "got 10",
    ),
    ("out[at[1] : at[0]] = 1.0", ValueError, 2, "negative size -10"),
    ("out[at[1] // at[0]] = 1.0", ValueError, 2, "10 is divided by 0"),
    ("out[at[3] * at[1]] = 1.0", ValueError, 2, "overflows 64 bits"),
    ("for i in loop(0, 4, at[0]):\n out[i] = 1.0", ValueError, 2, "the step is 0"),
    ("out[:] = x + x[1:]", ValueError, 2, "sizes 10 and 9 on axis 0"),
    ("out[:] = x[1:]", ValueError, 2, "axis 0 has size 9, where its destination has 10"),
    ("out[:1] = tensor([at[3], 4], DT_FP32)[:1]", ValueError, 2, "no tensor can have the shape"),
    ("out[0] = reshape(x, [3, -1])[0, :4]", ValueError, 2, "the shape has 39 elements, and the tensor 40"),
    ("y = amax(x[: at[0]], 0)\nout[0] = y", ValueError, 2, "amax: .* at least one element"),
]


@pytest.mark.parametrize(("body", "error", "line", "words"), WHILE_RUNNING)
def test_an_error_names_the_line_and_nothing_strays(body, error, line, words, mode):
    memory = gs.ops.zeros((30, 4))
    arguments = gs.ops.ones((10, 4)), gs.Tensor([0, 10, -1, 2**62]), memory[10:20]
    with threads(2), pytest.raises(error, match=rf"kernel\.py:{line}\b.*{words}"):
        mode(kernel_of(body))(*arguments)
    assert not memory.asnumpy()[:10].any() and not memory.asnumpy()[20:].any()


WHILE_TRACING = [
    ("return x", TypeError, "a kernel returns nothing"),
    ("out = x + 1", TypeError, "writes none of its arguments"),
    ("out.move(1.0)", TypeError, "move: argument 'other': got 1.0, wanted a tensor"),
    ("out[:] = cast(x, DT_FP16)", TypeError, "float32, like its destination; cast it"),
    ("out[:] = x + __import__('numpy').ones(4)", TypeError, "pass arrays as its arguments"),
    ("for i in loop(2):\n out[:] = [x, -x][i]", TypeError, "cannot index a list"),
    ("if x[0, 0] > 0: pass", TypeError, "use `where`"),
    ("for i in loop(x.shape[0] / 2): pass", TypeError, "divide with //"),
    ("y = x\nfor i in loop(2):\n y = y + x\n out[:] = y", RuntimeError, "make a tensor before the loop"),
    ("for i in loop(2):\n y = x + 1\nout[:] = y", RuntimeError, "a tensor belongs to a pass of a loop"),
    (
        "last = 0\nfor i in loop(2):\n out[last] = 1.0\n last = i",
        RuntimeError,
        "a symbolic integer belongs to",
    ),
    ("row = 0\nfor i in loop(2):\n out[row] = 1.0\n row += 1", RuntimeError, "variable 'row' changes"),
    ("new = [1]\nfor i in loop(2):\n if new:\n  out[new.pop()] = 1.0", RuntimeError, "does something else"),
    (
        "for i in loop(2):\n if i == 1: break\nout[:] = x",
        RuntimeError,
        "kernel.py:2: a loop was left by `break`",
    ),
    ("for i in loop(2, name='rows'):\n return", RuntimeError, r"\(loop 'rows'\): a loop was left"),
    ("n = x.shape[0]\nwhile n > 0: n = n - 1", RuntimeError, "must become a `for` over `loop`"),
    ("[1 for i in range(9) if x.shape[0] % (i + 2)]", RuntimeError, "more than 256 outcomes"),
    ("at[0] = 1\nif at[0]: pass", RuntimeError, "the same pass has made or written"),
    ("is_loop_begin(x.shape[0])", ValueError, "wanted the index that `loop` gave"),
    ("set_vec_tile_shapes(4, 0)", ValueError, "1 or more"),
    ("set_cube_tile_shapes([16, 24], [16, 16], [16, 16])", ValueError, "'m'.* a multiple of the inner"),
    ("matmul(x, x[:3])", ValueError, "the input has 4 columns, and mat2 has 3 rows"),
    ("cast(x, DT_FP16, CastMode.CAST_FLOOR)", ValueError, "CAST_NONE or CAST_RINT"),
    ("cast(x, DT_INT8) + 300", ValueError, "a number that int8 can hold"),
    ("reshape(x[:, :2], [-1], inplace=True)", ValueError, "reshape the whole first"),
    ("out[:, :2].reshape([-1])[0] = 1.0", RuntimeError, "which a write would not reach"),
    ("out[::2][0] = 1.0", RuntimeError, "which a write would not reach"),
    ("sum(x, 2)", IndexError, "one of the 2 axes"),
]


@pytest.mark.parametrize(("body", "error", "words"), WHILE_TRACING)
def test_a_kernel_that_cannot_be_traced_says_why(body, error, words):
    x = np.ones((10, 4), np.float32)
    with pytest.raises(error, match=words):
        kernel_of(body)(x, np.zeros(4, np.int64), x.copy())


@pypto.jit
def split(x: Tensor([STATIC, 4], DT_FP32), a: Tensor([DYNAMIC, ...]), b: Tensor, scale=1.0):
    a[:], b[:] = x * scale, -x


def test_an_argument_that_breaks_its_declaration_is_named():
    x, a, b = np.ones((3, 2, 4), np.float32)
    frozen = np.broadcast_to(x, (2, 4))
    for arguments, error, words in [
        (
            (x[:, :3], a, b),
            ValueError,
            "'x': got [2, 3], wanted size 4 on axis 1, as in its declared shape [STATIC, 4]",
        ),
        ((x[0], a, b), ValueError, "'x': got [4], wanted the axes of its declared shape"),
        ((x.astype(np.float64), a, b), TypeError, "'x': got glassine.float64, wanted glassine.float32"),
        ((x.tolist(), a, b), TypeError, "wanted a tensor of Glassine, NumPy or PyTorch"),
        ((x.astype(">f4"), a, b), TypeError, "'x' cannot share its memory"),
        ((x, a), TypeError, "split: missing a required argument: 'b'"),
        ((x, a, b, x), TypeError, "'scale' is a tensor, so annotate its parameter"),
        ((x, frozen, b), ValueError, "'a': got read-only memory"),
        ((x, a, a), ValueError, "'b': got memory that 'a' has too"),
        ((x, gs.Parameter(gs.Tensor(a)), b), RuntimeError, "'a': got a tensor that requires a gradient"),
    ]:
        with pytest.raises(error, match=re.escape(words)):
            split(*arguments)


def test_what_only_means_something_on_an_ascend_is_refused_by_name():
    for group in (
        "host_options",
        "runtime_options",
        "codegen_options",
        "pass_options",
        "verify_options",
        "debug_options",
    ):
        with pytest.raises(ValueError, match=f"{group} has 'cycles'.*remove it"):
            pypto.jit(**{group: {"cycles": 1}})
    with pytest.raises(ValueError, match="run_mode"):
        pypto.jit(runtime_options={"run_mode": "npu"})
    with pytest.raises(AttributeError, match="only the tile shapes"):
        pypto.set_pass_options()
    with pytest.raises(TypeError, match="annotate those that are"):
        pypto.jit(lambda x: None)
    with pytest.raises(RuntimeError, match="only for use inside a kernel"):
        pypto.get_cube_tile_shapes()
