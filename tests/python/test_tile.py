"""The tile language's constructs. Expected values are PyPTO's worked examples, or NumPy's."""

import copy
import dataclasses
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import glassine as gs
import glassine.tile as pypto
from command_support import glassine, table
from glassine import ops
from glassine.tile import DT_FP32, DT_INT8, DT_INT32, DYNAMIC, STATIC, Tensor
from profiler_support import cycles, kernel_rows
from support import ROOT, counted, threads

EXAMPLES = runpy.run_path(str(ROOT / "examples/tile_kernels.py"))
Rows = Tensor([DYNAMIC, STATIC], DT_FP32)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def result_of(kernel, *inputs, shape=None, fill=np.nan, dtype=np.float32, **constants):
    out = np.full(inputs[0].shape if shape is None else shape, fill, dtype)
    kernel(*inputs, out, **constants)
    return out


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 2e-5, 2e-5)


def test_a_view_of_the_worked_example():
    @pypto.frontend.jit
    def window(x: Tensor[...], out: Tensor[...], offsets, valid_shape=None):
        pypto.set_vec_tile_shapes(4, 4)
        out.move(pypto.view(x, [4, 4], offsets, valid_shape=valid_shape))

    x = np.tile(np.float32([1, 1, 2, 2, 3, 3, 4, 4]), (4, 1))
    assert result_of(window, x, shape=(4, 4), offsets=[0, 4]).tolist() == [[3, 3, 4, 4]] * 4
    ragged = result_of(window, x, shape=(4, 4), offsets=[2, 4], valid_shape=[2, 4])
    assert ragged.tolist() == [[3, 3, 4, 4]] * 2 + [[0, 0, 0, 0]] * 2


def test_a_view_reinterprets_bytes():
    @pypto.jit
    def as_bytes(x: Tensor[[2, 2], DT_FP32], out: Tensor[[2, 8], DT_INT8]):
        raw = pypto.view(x, dtype=DT_INT8)
        assert raw.shape == [2, 8]
        out[:] = raw

    x = floats(2, 2)
    assert (result_of(as_bytes, x, shape=(2, 8), fill=0, dtype=np.int8) == x.view(np.int8)).all()


@pytest.mark.parametrize("form", ["calls", "list", "slices"])
def test_assemble_makes_a_block_diagonal(form):
    @pypto.jit
    def diagonal(x: Tensor, out: Tensor):
        if form == "calls":
            pypto.assemble(x, [0, 0], out)
            pypto.assemble(x, [2, 2], out)
        elif form == "list":
            pypto.assemble([(x, [0, 0]), (x, [2, 2])], out, parallel=True)
        else:
            out[0:, 0:] = x
            out[2:4, -2:] = x

    out = result_of(diagonal, np.ones((2, 2), np.float32), shape=(4, 4), fill=0)
    assert (out == np.kron(np.eye(2), np.ones((2, 2)))).all()


def test_overlapping_writes_keep_their_order():
    @pypto.jit
    def shingles(x: Tensor, out: Tensor):
        pypto.set_vec_tile_shapes(1)
        pypto.assemble([(x, [0]), (x * 2, [2]), (x * 3, [1])], out)

    assert result_of(shingles, np.ones(3, np.float32), shape=5).tolist() == [1, 3, 3, 3, 2]


def test_a_tile_never_reads_what_another_has_written():
    @pypto.jit
    def shift(x: Tensor):
        pypto.set_vec_tile_shapes(2, 2)
        x[1:] = x[:-1] + 1

    @pypto.jit
    def symmetrize(x: Tensor):
        pypto.set_vec_tile_shapes(2, 2)
        x += x.transpose(0, 1)

    before = floats(9, 9)
    x, y = before.copy(), before.copy()
    shift(x), symmetrize(y)
    assert (x[1:] == before[:-1] + 1).all() and (y == before + before.T).all()
    assert [write.tile for write in shift.tiling(x) + symmetrize.tiling(y)] == [(None, 2), (None, None)]


def test_tile_shapes_set_the_tiling():
    @pypto.jit
    def kernel(a: Tensor, b: Tensor, scaled: Tensor, normal: Tensor, product: Tensor):
        pypto.set_vec_tile_shapes(4, 16)
        assert pypto.get_vec_tile_shapes() == [4, 16]
        scaled[:] = b * 2
        normal[:] = pypto.softmax(a, -1)
        pypto.set_cube_tile_shapes([8, 16], [8, 8], [16, 32])
        for _ in pypto.loop(1):
            product[:] = pypto.relu(pypto.matmul(a, b, DT_FP32))

    a, b = floats(37, 21), floats(21, 70)
    outs = [np.empty_like(b), np.empty_like(a), np.empty((37, 70), np.float32)]
    kernel(a, b, *outs)
    assert [write.tile for write in kernel.tiling(a, b, *outs)] == [(4, 16), (4, None), (16, 32)]
    for found, expected in zip(outs, [b * 2, EXAMPLES["numpy_softmax"](a), (a @ b).clip(0)], strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("splits", [False, True])
@pytest.mark.parametrize(("a_trans", "b_trans"), [(False, False), (True, False), (False, True), (True, True)])
def test_products_follow_ragged_cube_tiles(a_trans, b_trans, splits):
    @pypto.jit
    def product(a: Tensor, b: Tensor, out: Tensor):
        pypto.set_cube_tile_shapes([16, 32], [32, 64], [32, 64], splits)
        out[:] = pypto.matmul(a, b, DT_FP32, a_trans=a_trans, b_trans=b_trans)

    a, b = floats(2, 65, 300), floats(1, 300, 129, seed=1)
    given = [x.swapaxes(1, 2).copy() if swaps else x for x, swaps in ((a, a_trans), (b, b_trans))]
    with threads(3):
        np.testing.assert_allclose(result_of(product, *given, shape=(2, 65, 129)), a @ b, atol=2e-4)


@pytest.mark.parametrize(
    ("dtype", "wide"), [(np.int8, np.int32), (np.float16, np.float32), (np.float64,) * 2]
)
def test_products_accumulate_widely(dtype, wide):
    @pypto.jit
    def product(a: Tensor, out: Tensor):
        pypto.set_cube_tile_shapes([2, 2], [16, 16], [2, 2])
        out[:] = pypto.matmul(a, a, out.dtype, b_trans=True)

    a = (floats(5, 40) * 40).clip(-127, 127).round().astype(dtype)
    assert (
        result_of(product, a, shape=(5, 5), fill=0, dtype=wide) == a.astype(wide) @ a.astype(wide).T
    ).all()


@pytest.mark.parametrize("bounds", [(5,), (2, 9), (1, 10, 4), (8, -1, -3), (4, 4), (5, 2)])
def test_loops_count_as_range_does(bounds):
    @pypto.jit
    def visit(limits: Tensor, out: Tensor):
        for i in pypto.loop(*limits, name="outer", idx_name="i", submit_before_loop=True):
            assert repr(i) == "i"
            out[i] = 1 + 10 * pypto.is_loop_begin(i) + (100 if pypto.cond(pypto.is_loop_end(i)) else 0)

    expected, steps = np.zeros(10), list(range(*bounds))
    expected[steps] = 1
    expected[steps[:1]] += 10
    expected[steps[-1:]] += 100
    assert (result_of(visit, np.int32(bounds), shape=10, fill=0, dtype=np.int32) == expected).all()


def test_loop_unroll_takes_the_largest_factor_first():
    @pypto.jit
    def factors(out: Tensor([DYNAMIC, 3], DT_INT32)):
        for i, factor in pypto.loop_unroll(out.shape[0], unroll_list=[2, 4, 4]):
            out[i : i + factor, 0] = factor
            out[i, 1], out[i, 2] = pypto.is_loop_begin(i), pypto.is_loop_end(i)

    for expected, last in ([4] * 8 + [2, 2, 1], 10), ([4] * 4, 0), ([2, 2], 0), ([1], 0):
        out = np.zeros((len(expected), 3), np.int32)
        factors(out)
        assert out[:, 0].tolist() == expected
        assert (out[:, 1].nonzero()[0].tolist(), out[:, 2].nonzero()[0].tolist()) == ([0], [last])


def test_symbolic_integers_compute_and_branch_as_pythons_do():
    def program(i, n):
        if i % 3 == 0 and not i > 4:
            return (i - 7) // 2
        if (i < n // 2) | (i == 8):
            return abs(2 - i) * (i - n) % -4
        return min(i, 7) + max(n - i, 3) if i != 5 else -i

    @pypto.jit
    def tabulate(out: Tensor([DYNAMIC], DT_INT32)):
        if out.shape[0] > 100:
            return
        for i in pypto.loop(out.shape[0]):
            out[i] = program(i, out.shape[0])

    for n in (7, 12, 101):
        out = np.zeros(n, np.int32)
        tabulate(out)
        assert out.tolist() == [program(i, n) * (n <= 100) for i in range(n)]


def test_elements_give_offsets_and_lengths():
    @pypto.jit
    def paged_mean(pages: Tensor, table: Tensor, lengths: Tensor, out: Tensor):
        for b in pypto.loop(table.shape[0]):
            rows = pypto.tensor([12, 5], DT_FP32, "rows")
            for page in pypto.loop(pypto.ceildiv(lengths[b], 4)):
                rows[page * 4 : (page + 1) * 4] = pages[table[b, page]]
            if lengths[b] > 0:
                out[b] = pypto.view(rows, valid_shape=[lengths[b], 5]).sum(0) * (1 / lengths[b])

    pages, table, lengths = (
        floats(6, 4, 5),
        np.int32([[5, 0, 2], [1, -1, -1], [-1] * 3]),
        np.uint8([10, 3, 0]),
    )
    expected = [pages[table[b]].reshape(12, 5)[: lengths[b]].mean(0) for b in range(2)] + [np.zeros(5)]
    assert_close(result_of(paged_mean, pages, table, lengths, shape=(3, 5), fill=0), expected)


def test_an_element_is_read_after_the_write_before_it():
    @pypto.jit
    def compact(x: Tensor, count: Tensor, out: Tensor):
        for i in pypto.loop(x.shape[0]):
            if x[i] > 0:
                count[0] += 1
                out[count[0] - 1] = x[i]

    count = np.zeros(1, np.int32)
    out = result_of(compact, np.int32([3, -1, 4, 0, 5]), count, fill=0, dtype=np.int32)
    assert (out.tolist(), count.item()) == ([3, 4, 5, 0, 0], 3)


def test_a_loop_is_not_bounded_by_an_element_that_is_yet_to_be_written():
    @pypto.jit
    def triangle(counts: Tensor, out: Tensor):
        for i in pypto.loop(4):
            counts[i] = i
            for _ in pypto.loop(counts[i]):
                out[i] += 1.0

    with threads(2):
        assert result_of(triangle, np.full(4, 2**62), fill=0).tolist() == [0, 1, 2, 3]


def test_an_update_by_a_ragged_tile_keeps_the_rest():
    @pypto.jit
    def row_sums(x: Tensor([STATIC, DYNAMIC], DT_FP32), out: Tensor):
        total = pypto.zeros(x.shape[0], 8)
        for first in pypto.loop(0, x.shape[1], 8):
            total += pypto.view(x, total.shape, [0, first], valid_shape=[x.shape[0], x.shape[1] - first])
        out[:] = total.sum(1)

    x = floats(3, 21)
    assert_close(result_of(row_sums, x, shape=3), x.sum(1))


def test_valid_shapes_pass_through_ops_and_temporaries():
    @pypto.jit
    def kernel(x: Rows, out: Tensor([DYNAMIC, 2], DT_FP32)):
        for i in pypto.loop(pypto.ceildiv(x.shape[0], 4)):
            rows = pypto.view(x, [4, 6], [i * 4, 0], valid_shape=[(x.shape[0] - i * 4).min(4), 6])
            kept = pypto.tensor([4, 6], DT_FP32)
            for _ in pypto.loop(1):
                kept[:] = -pypto.abs(rows)
            out[i * 4 : (i + 1) * 4] = (kept - kept.amax(0, True)).reshape([8, 3]).sum(1).reshape([4, 2])

    x = floats(10, 6)
    parts = [part - part.max(0) for part in np.split(-np.abs(x), [4, 8])]
    assert_close(result_of(kernel, x, shape=(10, 2)), np.concatenate(parts).reshape(10, 2, 3).sum(2))


def test_a_reshaped_parameter_shares_its_memory():
    @pypto.jit
    def double(x: Tensor([DYNAMIC, DYNAMIC, 4], DT_FP32), out: Tensor([DYNAMIC, DYNAMIC, 4], DT_FP32)):
        rows, result = pypto.reshape(x, [-1, 4], inplace=True), pypto.reshape(out, [-1, 4], inplace=True)
        for i in pypto.loop(rows.shape[0]):
            result[i] = rows[i] * 2

    x = floats(3, 5, 4)
    for given in (x, x.swapaxes(0, 1)):
        assert (result_of(double, given) == given * 2).all()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_only_independent_passes_are_shared_out(count):
    @pypto.jit
    def kernel(x: Tensor, sums: Tensor, total: Tensor, twice: Tensor, scratch: Tensor):
        sums[0] = x[0]
        for i in pypto.loop(1, x.shape[0]):
            sums[i] = sums[i - 1] + x[i]
        for i in pypto.loop(x.shape[0]):
            total += x[i]
        shared = pypto.tensor([x.shape[1]], DT_FP32)
        for i in pypto.loop(x.shape[0], parallel=True):
            shared[:] = x[i] * 2
            twice[i] = shared
        for i in pypto.loop(x.shape[0], parallel=True):
            private = pypto.tensor([x.shape[1]], DT_FP32)
            private[:] = x[i] + 1
            scratch[i] = private

    x = floats(64, 8192)
    outs = [np.empty_like(x), np.zeros(8192, np.float32), np.empty_like(x), np.empty_like(x)]
    with threads(count):
        kernel(x, *outs)
    for found, expected in zip(outs, [x.cumsum(0), x.cumsum(0)[-1], x * 2, x + 1], strict=True):
        assert (found == expected).all()


def test_only_a_new_static_size_or_constant_traces_again():
    traces = []

    @dataclasses.dataclass
    class Settings:
        factor: float

    @pypto.jit
    def scale(x: Rows, out: Annotated[Tensor, Rows], settings, *, bias=0.0):
        traces.append(x.shape[1])
        pypto.set_vec_tile_shapes(4, 8)
        out[:] = x * settings.factor + bias

    def check(rows, columns, factor):
        x = floats(rows, columns)
        assert (result_of(scale, x, settings=Settings(factor)) == x * np.float32(factor)).all()

    check(6, 16, 2.0)
    assert [counted("kernels_compiled", check, rows, 16, 2.0) for rows in (7, 100, 0, 3, 1002)] == [0] * 5
    check(6, 24, 2.0), check(6, 16, 3.0), check(9, 24, 2.0)
    assert traces == [16, 24, 16]


@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU}, host_options={})
def add_direct_kernel(
    x: Tensor([STATIC, STATIC, STATIC, STATIC], DT_FP32),
    y: Tensor([STATIC, STATIC, STATIC, STATIC], DT_FP32),
    z: Tensor([STATIC, STATIC, STATIC, STATIC], DT_FP32),
):
    pypto.set_vec_tile_shapes(1, 4, 1, 64)
    z.move(x + y)


def test_arguments_may_have_any_strides_and_share_memory():
    x, y = floats(2, 4, 3, 64), floats(64, 3, 4, 2, seed=1).T
    expected, z = x[:, ::-1] + y, np.zeros((2, 4, 3, 128), np.float32)
    add_direct_kernel(x[:, ::-1], y, z[..., ::2])
    assert (z[..., ::2] == expected).all() and not z[..., 1::2].any()
    add_direct_kernel(x[:, ::-1], z=x, y=y)
    assert (x == expected).all()


def test_a_call_is_one_launch_on_the_arguments_own_memory(mode):
    x, z = gs.Tensor(floats(2, 4, 3, 64)), ops.zeros((2, 4, 3, 64))
    assert counted("launches", mode(add_direct_kernel), x, x, z) == 1
    assert (z.asnumpy() == x.asnumpy() * 2).all()


def test_a_kernel_takes_many_tensors_and_calls_another():
    names = [f"x{i}" for i in range(14)]
    scope = {"Tensor": Tensor, "add": add_direct_kernel}
    exec(
        f"def chain({', '.join(f'{n}: Tensor' for n in names)}): add({' + '.join(names[:12])}, x12, x13)",
        scope,
    )
    inputs = [np.full((1, 1, 1, 2), i, np.float32) for i in range(13)]
    assert (result_of(pypto.jit(scope["chain"]), *inputs) == 78).all()


def test_a_kernel_with_a_gradient_is_part_of_one_graph():
    def loss(x, weights):
        out = ops.zeros_like(x)
        EXAMPLES["softmax"](x * 2, out)
        return (out * weights).sum()

    x, weights = floats(5, 7), floats(5, 7, seed=1)
    step = np.eye(35).reshape(35, 5, 7) * 1e-5
    values = [(EXAMPLES["numpy_softmax"](2 * (x + s * step)) * weights).sum((1, 2)) for s in (1, -1)]
    expected = ((values[0] - values[1]) / 2e-5).reshape(5, 7)
    arguments, compiled = (gs.Tensor(x), gs.Tensor(weights)), gs.jit(gs.grad(loss))
    assert counted("graphs_compiled", compiled, *arguments) == 1
    for function in (gs.grad(loss), compiled):
        assert_close(function(*arguments).asnumpy(), expected)


@pytest.mark.parametrize("options", [{"fullgraph": True}, {"capture_mode": "trace"}, {"jit_level": "O0"}])
def test_a_compiled_graph_takes_new_sizes_through_a_kernel(options):
    @gs.jit(**options)
    def twice(x):
        out = ops.zeros_like(x)
        EXAMPLES["softmax"](x * 2, out)
        EXAMPLES["softmax"](out, out)
        return out + 1

    softmax = EXAMPLES["numpy_softmax"]
    for shape in [(3, 5), (4, 5), (20, 5), (21, 6), (3, 5)]:
        x = floats(*shape)
        assert_close(twice(gs.Tensor(x)).asnumpy(), softmax(softmax(2 * x)) + 1)


def test_a_gradient_reaches_through_a_view_and_several_outputs():
    @pypto.jit
    def powers(square: Tensor, x: Tensor, cube: Tensor, factor):
        square[:], cube[:] = x**2 * factor, x**3

    powers.gradient(
        lambda square, x, cube, of_square, of_cube, factor: 2 * factor * x * of_square + 3 * x * x * of_cube
    )

    def loss(x):
        both = ops.zeros((2, 3))
        powers(both[0], x, both[1], 5.0)
        return both[0].sum() + 2 * both[1].sum()

    x = floats(3)
    assert_close(gs.grad(loss)(gs.Tensor(x)).asnumpy(), 10 * x + 6 * x * x)


def test_a_kernel_is_shared_by_copies_and_safe_in_threads():
    assert copy.deepcopy(add_direct_kernel) is add_direct_kernel
    inputs = [floats(300 + i % 3, 1000, seed=i) for i in range(12)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda x: result_of(EXAMPLES["softmax"], x), inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_close(result, EXAMPLES["numpy_softmax"](x))


def test_a_missing_gradient_is_an_error_and_not_zero():
    def loss(x):
        z = ops.zeros_like(x)
        add_direct_kernel(x, x, z)
        return z.sum()

    with pytest.raises(RuntimeError, match="add_direct_kernel has no gradient; give it one with"):
        gs.grad(loss)(ops.ones((1, 1, 1, 2)))


@pytest.mark.parametrize("rows", [1, 33, 100])
def test_the_softmax_and_norm_examples(rows):
    x, gamma = floats(rows, 77) * 20, floats(77)
    assert_close(result_of(EXAMPLES["softmax"], x), EXAMPLES["numpy_softmax"](x))
    assert_close(result_of(EXAMPLES["rms_norm"], x, gamma), EXAMPLES["numpy_rms_norm"](x, gamma))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (70, 70), (1100, 1100), (5, 600)])
def test_the_attention_example(queries, keys, causal):
    inputs = floats(3, queries, 16), floats(3, keys, 16, seed=1), floats(3, keys, 16, seed=2)
    found = result_of(EXAMPLES["attention"], *inputs, causal=causal)
    assert_close(found, EXAMPLES["numpy_attention"](*inputs, causal))


@pytest.mark.usefixtures("empty_folder")
def test_a_profile_shows_one_launch_by_name_and_type():
    x, z = floats(1, 4, 1, 64), np.empty((1, 4, 1, 64), np.float32)
    with gs.profiler.profile(
        schedule=gs.profiler.schedule(skip_first=5, wait=0, warmup=0, active=1, repeat=1),
        on_trace_ready=gs.profiler.tensorboard_trace_handler("out"),
    ) as profiler:
        for _ in range(10):
            add_direct_kernel(x, x, z)
            profiler.step()
    (folder,) = cycles()
    assert [(row["Name"], row["Type"]) for row in kernel_rows(folder)] == [
        ("PYPTO_add_direct_kernel", "PyPTO")
    ]


@pytest.mark.usefixtures("empty_folder")
def test_record_shows_the_hello_world_example():
    glassine("record", "-o", "out", sys.executable, ROOT / "examples/tile_hello.py")
    (path,) = Path("out").glob("PROF_*/mindstudio_profiler_output/op_summary_*.csv")
    assert [(row["Op Name"], row["OP Type"]) for row in table(path)] == [("PYPTO_add_kernel", "PyPTO")] * 2
