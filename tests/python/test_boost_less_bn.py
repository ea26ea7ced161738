"""LessBN, its normalised head, and gradient centralisation."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassine as gs
from boost_support import Block, bottleneck, conv_norm, names, random, residual_net, values
from glassine import amp, boost, mint, nn, ops

X = random(4, 16, 2, 2)
FIRST_TWO = ["branch.1", "branch.4"]


class Function(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.construct = function


class GatedNorm(nn.BatchNorm2d):
    def construct(self, x):
        return super().construct(x).sigmoid()


def concat(a, b):
    return ops.cat([b, a], 1)


def add_in_place(a, b):
    a += b
    return a


def basic(norm=nn.BatchNorm2d, conv=nn.Conv2d, **more):
    return Block(conv(16, 16, 1), norm(16), nn.ReLU(), conv(16, 16, 1), norm(16), **more)


def preactivated(inputs, outputs):
    return [nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, outputs, 1)]


def excited():
    gate = [Function(lambda x: x.mean((2, 3), True)), *conv_norm(16, 4), nn.ReLU(), *conv_norm(4, 16)]
    block = bottleneck()
    block.branch.append(Block(*gate, nn.Sigmoid(), join=ops.mul))
    return block


def changed(block, change):
    change(block)
    return block


def shares_a_norm():
    block = basic()
    block.branch[4] = block.branch[1]
    return block


def inverted():
    depthwise = conv_norm(32, 32, 3, group=32)
    return Block(*conv_norm(16, 32), nn.ReLU6(), *depthwise, nn.ReLU6(), *conv_norm(32, 16))


# Each network, and what it loses. No name or attribute tells a block from a plain chain.
NETWORKS = {
    "bottleneck": (bottleneck, FIRST_TWO),
    "projection": (lambda: bottleneck(shortcut=conv_norm(16, 16)), FIRST_TWO),
    "basic": (basic, ["branch.1"]),
    "mint": (lambda: basic(mint.nn.BatchNorm2d, mint.nn.Conv2d, join=ops.Add()), ["branch.1"]),
    "in place": (lambda: bottleneck(join=add_in_place), FIRST_TWO),
    "activation with a fork": (lambda: bottleneck(activation=nn.HSwish), FIRST_TWO),
    "squeeze and excitation": (excited, FIRST_TWO),
    "inverted": (inverted, ["branch.1"]),
    "dense": (lambda: Block(*preactivated(16, 8), *preactivated(8, 4), join=concat), ["branch.0"]),
    "stacked": (
        lambda: nn.SequentialCell(*conv_norm(16, 16), basic(), basic()),
        ["2.branch.1", "3.branch.1"],
    ),
    "recomputed": (lambda: changed(bottleneck(), lambda block: block.branch.recompute()), FIRST_TWO),
    "float16": (lambda: amp.auto_mixed_precision(bottleneck(), "O2"), FIRST_TWO),
    "float16 throughout": (lambda: amp.auto_mixed_precision(bottleneck(), "O3"), FIRST_TWO),
    "untrainable": (
        lambda: changed(bottleneck(), lambda b: [p.requires_grad_(False) for p in b.get_parameters()]),
        FIRST_TWO,
    ),
    "no shortcut": (lambda: bottleneck(join=lambda a, b: a), []),
    "a gate": (lambda: bottleneck(join=ops.mul), []),
    "two towers": (lambda: basic(shortcut=list(basic().branch)), []),
    "bottom of a U-Net": (lambda: basic(join=concat), []),
    "a norm that is needed elsewhere": (shares_a_norm, []),
    "a subclass": (lambda: basic(GatedNorm), []),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_which_normalizations_go(name):
    make, expected = NETWORKS[name]
    net = boost.LessBN(make())
    net(X)
    assert net.removed == expected


def test_the_network_computes_and_learns_what_one_built_without_them_does(mode):
    net = residual_net().set_train()
    net[0].branch[1].gamma.set_data(3)
    by_hand = copy.deepcopy(net)
    by_hand[0].branch[1] = by_hand[0].branch[4] = nn.Identity()
    wrapped = boost.LessBN(net)
    loss, grads = mode(
        gs.value_and_grad(lambda: wrapped(X).square().sum(), None, net.trainable_params(), False, True)
    )()
    expected, by_name = gs.value_and_grad(
        lambda: by_hand(X).square().sum(), None, by_hand.trainable_params(), return_ids=True
    )()
    assert loss.item() == pytest.approx(expected.item())
    assert names(net.trainable_params()) == [name for name, _ in by_name]
    for name, grad in by_name:
        np.testing.assert_allclose(dict(grads)[name], grad, 1e-4, 1e-4)
    np.testing.assert_allclose(net[0].branch[7].moving_mean, by_hand[0].branch[7].moving_mean, 1e-5, 1e-7)
    # A checkpoint keeps its names, and means the same to a network that LessBN never saw.
    plain = residual_net()
    plain.load_state_dict(net.state_dict())
    np.testing.assert_allclose(plain(X).detach(), net.set_train(False)(X).detach(), 1e-5, 1e-6)


def test_the_search_draws_nothing_and_moves_no_statistics():
    results = []
    for wrap in (lambda net: net, boost.LessBN):
        gs.set_seed(0)
        layers = [*conv_norm(16, 16), nn.InstanceNorm2d(16), nn.Dropout(p=0.5), *conv_norm(16, 16)]
        net = nn.SequentialCell(layers).set_train()
        results.append(values([wrap(net)(X), *net.get_parameters()]))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("options", [{"fullgraph": True}, {"capture_mode": "trace"}])
def test_the_first_call_may_be_compiled_whole(options):
    net = boost.LessBN(bottleneck())
    predict = gs.jit(lambda x: net(x), **options)
    with gs.no_grad():
        results = values(predict(X) for _ in range(3))
        assert net.removed == FIRST_TWO
        np.testing.assert_allclose(results, values([net(X)] * 3), 1e-5, 1e-6)


def test_a_failed_first_call_and_racing_ones_do_no_harm():
    net = boost.LessBN(bottleneck())
    with pytest.raises(ValueError, match="convolution"):
        net(random(4, 3, 2, 2))
    with ThreadPoolExecutor(4) as pool:
        results = values(pool.map(net, [X] * 4))
    assert net.removed == FIRST_TWO
    np.testing.assert_equal(results, values([net(X)] * 4))


def test_it_can_be_exported_after_its_first_call(tmp_path):
    net = boost.LessBN(residual_net(), True)
    with pytest.raises(RuntimeError, match="call it once before you export it"):
        gs.export(net, X, file_name=tmp_path / "net")
    expected = net(X).detach()
    assert len(net.removed) == 2
    gs.export(net, X, file_name=tmp_path / "net")
    np.testing.assert_allclose(nn.GraphCell(gs.load(tmp_path / "net.onnx"))(X).detach(), expected, 1e-5, 1e-6)


def test_wrapping_twice_does_nothing_more():
    net = residual_net().append(nn.Dense(3, 2))
    twice = boost.LessBN(nn.WithLossCell(boost.LessBN(boost.LessBN(net, True), True), nn.MSELoss()), True)
    twice(X, random(4, 2))
    assert [type(layer) for layer in net[3:]] == [nn.Dense, boost.CommonHeadLastFN]
    assert boost.LessBN(net).removed == ["0.branch.1", "0.branch.4"]


def test_the_head_is_a_scaled_cosine():
    weight = gs.Tensor([[3.0, 4.0], [0.0, -2.0]])
    net = boost.LessBN(nn.SequentialCell(nn.Dense(2, 2, weight, 7)), fn_flag=True)
    assert names(net.trainable_params()) == ["0.weight", "0.multiplier"]
    x = gs.Tensor([[500.0, 0.0], [6.0, 8.0], [0.0, 0.0]])
    cosines = np.array([[0.6, 0], [1, -0.8], [0, 0]])
    np.testing.assert_allclose(net(x).detach(), cosines, 1e-6)
    multiplier = net.network[0].multiplier
    assert gs.grad(lambda: net(x), None, multiplier)().item() == pytest.approx(0.8)
    multiplier.set_data(3)
    np.testing.assert_allclose(net.to_float(gs.float16)(x).float().detach(), 3 * cosines, 2e-3)


def test_the_last_dense_layer_of_each_container_becomes_a_head():
    net = nn.Cell()
    net.listed = nn.CellList([nn.Dense(2, 2), nn.Dense(2, 2, activation="relu"), nn.ReLU()])
    net.keyed = nn.CellDict({"a": nn.Dense(2, 2), "again": net.listed[1]})
    boost.LessBN(net, True)
    assert [type(cell) for cell in net.listed] == [nn.Dense, boost.CommonHeadLastFN, nn.ReLU]
    assert (type(net.keyed["a"]), net.keyed["again"]) == (nn.Dense, net.listed[1])
    assert net.listed[1](random(50, 2)).min() == 0


class OwnSGD(nn.Optimizer):
    def __init__(self, rate, params):
        super().__init__(rate, params)

    def construct(self, gradients):
        for weight, gradient in zip(self.parameters, self.gradients_centralization(gradients), strict=True):
            ops.assign_sub(weight, gradient * self.get_lr())


@pytest.mark.parametrize(
    "make", [lambda p: nn.SGD(p, 1.0), lambda p: mint.optim.SGD([{"params": p}], 1.0), lambda p: OwnSGD(1, p)]
)
def test_which_gradients_are_centred(make, mode):
    net = nn.Cell()
    net.conv, net.dense = nn.Conv2d(16, 3, 2), nn.Dense(32, 3)
    net.narrow, net.grouped = nn.Conv2d(8, 3, 2), nn.Conv2d(32, 2, 1, group=2)
    net.head, net.norm = boost.CommonHeadLastFN(16, 3), nn.LayerNorm((2, 16), 1, 1)
    net.vector = gs.Parameter(ops.ones(16))
    process = boost.OptimizerProcess(make(net.trainable_params()))
    process.add_grad_centralization(net)
    optimizer = process.generate_new_optimizer()
    assert names(optimizer.parameters) == names(net.trainable_params())
    grads = [random(*weight.shape) + 1 for weight in optimizer.parameters]
    before = values(optimizer.parameters)
    mode(lambda: optimizer(grads))()
    for weight, old, grad in zip(optimizer.parameters, before, values(grads), strict=True):
        if weight.name in ("conv.weight", "dense.weight"):
            grad -= grad.mean(tuple(range(1, grad.ndim)), keepdims=True)
        np.testing.assert_allclose(old - values([weight])[0], grad, 1e-4, 1e-5, err_msg=weight.name)


@pytest.mark.parametrize("kind", [nn.Adam, nn.Lamb, mint.optim.AdamW])
def test_a_new_optimizer_goes_on_where_the_old_one_was(kind):
    results = []
    for renews in (False, True):
        gs.set_seed(0)
        net = nn.SequentialCell(nn.Dense(3, 3), nn.LayerNorm((3,)))  # Too narrow to be centred.
        optimizer = kind(net.trainable_params(), [0.1, 0.2, 0.3], weight_decay=0.5)
        for seed in range(3):
            if renews and seed == 1:
                process = boost.OptimizerProcess(optimizer)
                process.add_grad_centralization(net)
                optimizer = process.generate_new_optimizer()
            optimizer([random(*weight.shape, seed=seed) for weight in optimizer.parameters])
        results.append(values(optimizer.parameters))
    np.testing.assert_equal(*results)


def test_parameters_are_grouped_like_their_namesakes_and_numbered_in_runs():
    a, b, c, d = weights = [gs.Parameter([0.0], name) for name in "abcd"]
    origin = [{"params": [a.clone("same"), d], "lr": 2}, {"params": [b]}]
    groups = boost.ParameterProcess.generate_group_params([a, b, c], origin)
    assert [(names(group["params"]), group.get("lr")) for group in groups] == [
        (["a"], 2),
        (["b"], None),
        (["c"], None),
    ]
    assert groups[0]["params"][0] is a
    for points, expected in ((None, [1, 1, 2, 2]), ([1, 3], [1, 2, 2, 3])):
        assert [
            w.comm_fusion for w in boost.ParameterProcess().assign_parameter_group(weights, points)
        ] == expected
