"""Making tensors, promotion, views and indexing."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import glassine as gs
from glassine import mint, ops
from op_references import DTYPES

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


def numbered(shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, gs.float32),
        ([[1.0]], gs.float32),
        ([1, 2], gs.int64),
        ([True], gs.bool_),
        ([], gs.float32),
        (np.ones(2), gs.float64),
        (np.float16(2), gs.float16),
        (np.arange(3, dtype=">i4"), gs.int32),
        (np.zeros(3, dtype=[("a", "i1"), ("b", "f4")])["b"], gs.float32),
    ],
)
def test_dtype_follows_the_data(data, dtype):
    tensor = gs.Tensor(data)
    assert tensor.dtype == dtype
    assert tensor.tolist() == np.asarray(data).tolist()


# PyTorch's results, and NumPy's for the unsigned integers that PyTorch does not promote.
@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("bool", "int8", "int8"),
        ("uint8", "int8", "int16"),
        ("uint16", "int8", "int32"),
        ("uint32", "int32", "int64"),
        ("uint8", "uint64", "uint64"),
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("float32", "float64", "float64"),
    ],
)
def test_promotion_of_tensors(a, b, result):
    x, y = ops.ones(2, a), ops.ones(2, b)
    assert (x + y).dtype == (y + x).dtype == getattr(gs, result)
    assert (x + y).tolist() == [2, 2]


def test_numbers_and_scalars_promote_weakly():
    half, small = ops.ones(2, gs.float16), ops.ones(2, gs.int8)
    assert (
        (half * 2.5).dtype
        == (half * np.float64(2)).dtype
        == (half * gs.Tensor(2.0, gs.float64)).dtype
        == gs.float16
    )
    assert (small + 1).dtype == gs.int8
    assert (small + 1.5).dtype == (small / 2).dtype == small.exp().dtype == gs.float32
    assert (gs.Tensor([1.0], gs.float64) * 0.1).item() == 0.1
    assert (gs.Tensor([0.1]) == 0.1).item()
    assert (gs.Tensor([200], gs.uint8) < 300).item()


def test_numpy_on_the_left_gives_a_tensor():
    assert isinstance(np.ones(2, np.float32) - ops.ones(2), gs.Tensor)
    assert (np.float32(3) - ops.ones(2)).tolist() == [2, 2]


@seeded
@given(st.data(), shapes)
def test_basic_indexing_reads_and_writes_as_numpy_does(data, shape):
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    array = numbered(shape)
    tensor = gs.Tensor(array)
    np.testing.assert_array_equal(tensor[key].asnumpy(), array[key], strict=True)
    tensor[key] = array[key] = -numbered(array[key].shape)
    np.testing.assert_array_equal(tensor.asnumpy(), array)


@seeded
@given(npst.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4))
def test_broadcasting(drawn):
    a, b = map(numbered, drawn.input_shapes)
    np.testing.assert_array_equal((gs.Tensor(a) - gs.Tensor(b)).asnumpy(), a - b, strict=True)


def test_indexing_by_an_array():
    array = numbered((3, 4, 5))
    for key in ([2, -1, 0], np.array([[1], [0]], np.uint8), (slice(None), [3, 3]), (..., np.array([4])), []):
        np.testing.assert_array_equal(gs.Tensor(array)[key].asnumpy(), array[key], strict=True)
    for key in ((0, slice(None), [1, 2]), (slice(None), 0, [1, 2]), (None, [[1], [0]], ..., 2)):
        np.testing.assert_array_equal(gs.Tensor(array)[key].asnumpy(), array[key], strict=True)


def test_shape_functions():
    array = numbered((2, 1, 3, 4))
    x = gs.Tensor(array)
    for actual, expected in [
        (x.reshape(-1, 6), array.reshape(-1, 6)),
        (x.T, array.T),
        (x.transpose(0, -1), array.swapaxes(0, -1)),
        (x.permute(2, 0, 3, 1), array.transpose(2, 0, 3, 1)),
        (x.squeeze(), array.squeeze()),
        (x.unsqueeze(-1), array[..., None]),
        (x.broadcast_to((5, -1, 2, 3, 4)), np.broadcast_to(array, (5, 2, 2, 3, 4))),
        (x.T.flatten(), array.T.flatten()),
        (ops.flatten(x), array.reshape(2, 12)),
        (mint.flatten(x, 1, 2), array.reshape(2, 3, 4)),
        (mint.transpose(x, 1, 2), array.swapaxes(1, 2)),
        (ops.index_select(x, 2, gs.Tensor([2, 0])), array[:, :, [2, 0]]),
        (x.max(2)[0], array.max(2)),
        (x.min(dim=3)[1], array.argmin(3)),
        (x.max(axis=(0, 2), keepdims=True), array.max((0, 2), keepdims=True)),
        (mint.mean(x, -1), array.mean(-1)),
        (ops.sum(x, 0, True), array.sum(0, keepdims=True)),
        (x.sum(dim=3, dtype=gs.float64), array.sum(3, np.float64)),
    ]:
        np.testing.assert_array_equal(actual.asnumpy(), expected, strict=True)


@pytest.mark.parametrize(
    "arguments", [(5,), (2, 9, 3), (9, 2, -2), (3, 3), (0.0, 1.0, 0.1), (1, 2.5, 0.3), (2**62, 2**62 + 3)]
)
def test_arange(arguments):
    expected = np.arange(*arguments)
    assert (
        ops.arange(*arguments).tolist()
        == (expected.astype(np.float32) if expected.dtype.kind == "f" else expected).tolist()
    )


def test_views_share_memory_and_copies_do_not():
    x = ops.zeros((2, 3))
    clone, packed = x.clone(), x.T.reshape(6)
    row = x[1]
    row += 1
    x.T[0].fill_(5)
    assert x.tolist() == [[5, 0, 0], [5, 1, 1]]
    assert clone.sum().item() == packed.sum().item() == 0
    assert x.T.stride() == (1, 3)
    assert not x.T.is_contiguous()


def test_every_augmented_assignment_is_in_place():
    x, flags = gs.Tensor([2.0, 3.0]), gs.Tensor([True, False, True])
    tail, first, second = x[1:], flags[:1], flags[1:2]
    tail **= 2
    first &= gs.Tensor(False)
    second |= gs.Tensor(True)
    assert (x.tolist(), flags.tolist()) == ([2, 9], [False, True, True])


def test_a_wider_operand_is_rounded_once_into_its_destination():
    for wrap in (lambda function: function, gs.jit):
        x = ops.ones(2, gs.float16)
        wrap(x.add_)(gs.Tensor([2.0**-11 + 2.0**-20, 2.0**-11]))
        assert (x.dtype, x.tolist()) == (gs.float16, [1 + 2.0**-10, 1])


def test_overlapping_writes_read_first():
    x = ops.arange(1000)
    x[1:] = x[:-1]
    assert x.tolist() == [0, *range(999)]
    square = gs.Tensor(numbered((40, 40)))
    square += square.T
    np.testing.assert_array_equal(square.asnumpy(), numbered((40, 40)) + numbered((40, 40)).T)


def test_python_protocols():
    x = gs.Tensor([[1.5, 2], [3, 4]])
    assert [row.tolist() for row in x] == [[1.5, 2], [3, 4]]
    assert (len(x), float(x[0, 0]), int(x[0, 0]), bool(x[0, 0]), "abc"[gs.Tensor(1)]) == (
        2,
        1.5,
        1,
        True,
        "b",
    )
    assert f"{x[0, 0]:.2f} {x[1]} {x.dtype}" == "1.50 [3. 4.] Float32"
    assert repr(x[1]) == "Tensor(shape=[2], dtype=Float32, value= [3., 4.])"
    assert {x: 1}[x] == 1
    assert gs.Tensor(np.uint64(2**64 - 1)).item() == 2**64 - 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_pickling_and_copying(dtype):
    x = gs.Tensor([[1, 0], [1, 1]], dtype).T
    for duplicate in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (duplicate.dtype, duplicate.tolist()) == (x.dtype, x.tolist())


def test_a_very_long_chain_of_views():
    def last(x):
        for _ in range(len(x) - 1):
            x = x[1:]
        return x + 0

    assert last(ops.arange(200_000)).tolist() == [199_999]
    assert gs.jit(lambda: last(ops.arange(200_000)))().tolist() == [199_999]
