"""One graph for many sizes: found by itself, or declared."""

import copy
import pickle

import numpy as np
import pytest

import glassine as gs
from glassine import Tensor, mint, nn, ops
from support import ROOT, counted

F = mint.nn.functional


def graphs(function):
    return [graph.is_dynamic for graph in gs.explain(function).graphs]


def free(*shape):
    return Tensor(shape=shape, dtype=gs.float32)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [False, True, True]),
        ({"jit_level": "O0"}, [False, True, True]),
        ({"jit_level": "O2"}, [False] * 5),
        ({"jit_level": "O2", "dynamic": 1}, [False, True, True]),
        ({"dynamic": 0}, [False] * 5),
    ],
)
def test_only_the_sizes_seen_to_vary_are_generalised(options, expected):
    function = gs.jit(lambda x: (x * x).cosh().mean(0), **options)
    for shape in [(2, 3), (4, 3), (5, 3), (6, 7), (2, 3), (9, 11)]:
        x = np.random.default_rng(0).random(shape, np.float32)
        np.testing.assert_allclose(function(Tensor(x)), np.cosh(x * x).mean(0), 1e-6)
    assert graphs(function) == expected


def test_sizes_that_were_equal_by_chance_come_apart():
    function = gs.jit(lambda x: x.reshape(-1).cumsum(0).reshape(x.shape[::-1]).T * 2)
    for shape in [(3, 3), (4, 4), (4, 5), (1, 6), (0, 2), (7, 2)]:
        x = np.arange(np.prod(shape)).reshape(shape)
        np.testing.assert_array_equal(function(Tensor(x)), x.cumsum().reshape(shape[::-1]).T * 2)


def test_axes_and_broadcasts_that_vary_are_no_sizes():
    function = gs.jit(lambda x, y, axis: (x + y).sum(axis))
    for rows, axis in [(4, 0), (1, 0), (4, 1), (1, 1), (4, 0)]:
        for columns in (4, 5, 6):
            x, y = np.arange(rows * columns).reshape(rows, columns), np.ones((4, columns), np.int64)
            np.testing.assert_array_equal(function(Tensor(x), Tensor(y), axis), (x + y).sum(axis))


def test_a_growing_cache_is_decoded_by_few_graphs():
    cache = ops.zeros((2, 40, 8))

    @gs.jit
    def decode(token, position):
        cache[:, position] = token
        return cache[:, : position + 1].sum(1)

    for position in range(40):
        assert decode(ops.ones((2, 8)), position).tolist() == [[position + 1] * 8] * 2
    assert len(graphs(decode)) <= 3


@pytest.mark.parametrize("is_declared", [False, True])
def test_gpt_trains_on_many_sizes_with_three_graphs(monkeypatch, is_declared):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from contenders.with_glassine import step_of
    from workloads import gpt

    workload = gpt(width=16, blocks=2, vocabulary=11, length=24)
    eager, compiled = step_of(workload), gs.jit(step_of(workload))
    if is_declared:
        tokens, labels = Tensor(shape=(None, None), dtype=gs.int64), Tensor(shape=(None,), dtype=gs.int64)
        compiled = gs.enable_dynamic(x=tokens, y=labels)(compiled)
    rng = np.random.default_rng(0)
    sizes = [(sequences, length) for length in range(5, 25) for sequences in (3, 1, 2, 4, 16)]
    for shape in sizes:
        x, y = Tensor(rng.integers(0, 11, shape)), Tensor(rng.integers(0, 11, shape).ravel())
        assert compiled(x, y).item() == pytest.approx(eager(x, y).item(), rel=1e-4)
    assert len(graphs(compiled)) <= (1 if is_declared else 3), gs.explain(compiled)


LAYERS = {
    "convolution": lambda x: F.conv2d(x, ops.ones((2, 3, 3, 3)), stride=2, padding=1),
    "transposed": lambda x: F.conv_transpose2d(x, ops.ones((3, 2, 2, 2)), stride=2),
    "max_pool": lambda x: F.max_pool2d(x, 2),
    "padded_pool": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "avg_pool": lambda x: F.avg_pool2d(x, 2),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True) * x,
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]) * x,
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "pad": lambda x: F.pad(x, (1, 2, 0, 1), "reflect"),
    "interpolate": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "variance": lambda x: mint.var(x, (0, 2)),
    "sort": lambda x: mint.sort(x)[0] * x,
    "tril": lambda x: mint.tril(x),
    "gather": lambda x: mint.gather(x, 3, mint.argmax(x, 3, True)),
    "loss": lambda x: F.cross_entropy(x, mint.argmin(x, 1)),
    "roll": lambda x: mint.roll(x, 2, 3) * mint.flip(x, (2,)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_and_their_gradients_serve_changing_images(name):
    eager = gs.value_and_grad(lambda x: LAYERS[name](x).sin())
    compiled = gs.jit(eager)
    rng = np.random.default_rng(0)
    shapes = [(2, 4, 6), (3, 8, 10), (5, 6, 12), (4, 10, 8), (1, 7, 5), (2, 9, 9), (6, 12, 14)]
    for batch, height, width in shapes:
        x = Tensor(rng.normal(size=(batch, 3, height, width)), gs.float32)
        for found, expected in zip(compiled(x), eager(x), strict=True):
            np.testing.assert_allclose(found, expected, 1e-5, 1e-5)
    assert len(graphs(compiled)) <= 4, gs.explain(compiled)


@pytest.mark.parametrize("is_above", [False, True])
@pytest.mark.parametrize("mode", ["ast", "trace"])
def test_declared_sizes_compile_once(is_above, mode):
    def function(x, y):
        return (x @ y).reshape(len(x) * 2, -1).erf() + mode.count("a")

    declare, compile_ = gs.enable_dynamic(x=free(None, 3)), gs.jit(capture_mode=mode, jit_level="O2")
    compiled = declare(compile_(function)) if is_above else compile_(declare(function))
    for rows in (3, 1, 2, 17):
        x, y = ops.rand(rows, 3), ops.rand(3, 4)
        np.testing.assert_array_equal(compiled(x, y=y), function(x, y))
    assert graphs(compiled) == [True]


def test_an_unknown_rank_has_a_graph_per_rank():
    function = gs.enable_dynamic(y=Tensor(shape=None, dtype=gs.float32))(gs.jit(lambda x, y: (x - y).sum()))
    for shape in [(1,), (3,), (2, 3), (4, 1), (5,)]:
        assert function(ops.ones(()), ops.zeros(shape)).item() == np.prod(shape)
    assert graphs(function) == [True, True]


def test_placeholders():
    assert (free(None, 3).shape, Tensor(shape=None, dtype=gs.int32).shape) == ((-1, 3), (-2,))
    assert Tensor(shape=(2,), dtype=gs.int32, init="ones").tolist() == [1, 1]
    with pytest.raises(TypeError, match="'shape'"):
        free(None, -1)


class Pair(nn.Cell):
    def construct(self, x, y=None):
        return x.sum()


def test_symbols_constrain_a_cell():
    first, second = gs.Symbol(divisor=8, remainder=1), gs.Symbol(max=32, unique=True)
    net = gs.jit(Pair())
    net.set_inputs(free(None, first, first, second, second))
    assert net.get_inputs()[0].shape == (-1,) * 5
    for cell in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        for shape in [(1, 9, 17, 32, 32), (8, 25, 9, 30, 30)]:
            assert cell(ops.ones(shape)).item() == np.prod(shape)
        for shape, message in {
            (1, 1, 9, 4, 4): "size 1 on axis 1 .* at least 8",
            (1, 9, 10, 4, 4): "size 10 on axis 2 .* 1 more than a multiple of 8",
            (1, 9, 9, 4, 5): "size 5 on axis 4 .* wanted 4, which its unique Symbol is on axis 3 of 'x'",
            (1, 9, 9, 33, 33): "size 33 on axis 3 .* at most 32",
        }.items():
            with pytest.raises(ValueError, match="Pair.construct: argument 'x': got " + message):
                cell(ops.ones(shape))
    assert graphs(net) == [True]


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((ops.ones((2, 4)),), ValueError, r"'x': got size 4 on axis 1 of \[2, 4\], wanted 3"),
        ((ops.ones(3),), ValueError, "wanted 2 axes"),
        ((ops.ones((2, 3), gs.int32),), TypeError, "got int32, wanted float32"),
        ((1.5,), TypeError, "wanted a tensor"),
        ((ops.ones((2, 3)), ops.ones(1)), TypeError, "'y'.*a tuple or a list"),
        ((ops.ones((2, 3)), [ops.ones(1)]), ValueError, "'y': got 1, wanted 2 items"),
        ((ops.ones((2, 3)), (ops.ones(1), ops.ones((1, 1)))), ValueError, r"'y\[1\]'"),
    ],
)
def test_an_argument_that_breaks_its_declaration(arguments, kind, message):
    net = Pair()
    net.set_inputs(x=free(None, 3), y=[free(None), free(None)])
    with pytest.raises(kind, match=message):
        net(*arguments)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: gs.enable_dynamic(), ValueError),
        (lambda: gs.enable_dynamic(x=free(None))(Pair), ValueError),
        (lambda: gs.enable_dynamic(z=free(None))(lambda x: x), ValueError),
        (lambda: gs.enable_dynamic(x=3), TypeError),
        (lambda: gs.enable_dynamic(x=ops.ones(3)), TypeError),
        (lambda: Pair().set_inputs(None, None, None), ValueError),
        (lambda: gs.Symbol(min=0), ValueError),
        (lambda: gs.Symbol(divisor=0), ValueError),
        (lambda: gs.Symbol(divisor=2, remainder=2), ValueError),
        (lambda: gs.Symbol(max=1.5), TypeError),
        (lambda: gs.Symbol(unique=1), TypeError),
        (lambda: gs.mutable("text"), TypeError),
        (lambda: gs.mutable((held := [], held.append(held))[0]), TypeError),
        (lambda: gs.mutable(3, dynamic_len=True), TypeError),
        (lambda: gs.mutable([1, 2.0], dynamic_len=True), TypeError),
    ],
)
def test_bad_declarations(call, kind):
    with pytest.raises(kind, match=r"enable_dynamic|set_inputs|Symbol|mutable"):
        call()


def test_mutable_arguments_are_differentiated_and_never_built_in():
    a = Tensor([[0.5, 0.6, 0.4], [1.2, 1.3, 1.1]])
    b = Tensor([[0.01, 0.3, 1.1], [0.1, 0.2, 1.3], [2.1, 1.2, 3.3]])
    by_a, by_b = gs.jit(gs.grad(lambda z: z[0] @ z[1]))(gs.mutable((a, b)))
    np.testing.assert_allclose(by_a, [[1.41, 1.6, 6.6]] * 2, 1e-6)
    np.testing.assert_allclose(by_b, [[1.7] * 3, [1.9] * 3, [1.5] * 3], 1e-6)
    by_x, by_options = gs.grad(lambda x, o: x * o["scale"] ** 2, (0, 1))(
        Tensor(3.0), gs.mutable({"scale": 2.0})
    )
    assert (by_x.item(), by_options["scale"].item()) == (4, 12)

    traced = gs.jit(lambda x, power: x**power, capture_mode="trace")
    assert [traced(Tensor(3.0), gs.mutable(power)).item() for power in (2.0, 3.0, 1.0)] == [9, 27, 3]
    assert gs.explain(traced).replays == 2
    recorded = gs.jit(lambda x, scale: x.sinh() * scale)
    assert counted("graphs_compiled", lambda: [recorded(a, gs.mutable(n / 2)) for n in range(5)]) == 1
