"""Cells, layers, optimizers and random numbers. tests/peers compares them with PyTorch and MindSpore."""

import copy
import math
import pickle

import numpy as np
import pytest

import glassine as gs
from glassine import mint, nn, ops
from support import threads


class Model(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale = gs.Parameter(1.0)
        self.steps = gs.Parameter(0)
        self.body = nn.SequentialCell(
            [nn.Flatten(), nn.Dense(4, 3, activation="relu"), mint.nn.Linear(3, 2, bias=False)]
        )
        self.again = self.body

    def construct(self, x, offset=0):
        return self.body(x) * self.scale + offset


def test_parameters_are_found_once_and_named_by_path():
    model = Model()
    assert [path for path, _ in model.parameters_and_names()] == [
        "scale",
        "steps",
        "body.1.weight",
        "body.1.bias",
        "body.2.weight",
    ]
    assert [p.name for p in model.untrainable_params()] == ["steps"]
    assert [p.name for p in nn.SequentialCell(nn.SequentialCell(nn.Dense(1, 1))).trainable_params()] == [
        "0.0.weight",
        "0.0.bias",
    ]
    assert model.set_train().body[1].training
    assert not model.set_train(False).body[1].training


def test_copies_of_a_model_are_equal_and_independent():
    model, x = Model(), ops.rand(5, 2, 2)
    expected = model(x, offset=1).tolist()
    duplicates = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    model.scale = gs.Tensor(0.0)
    assert model(x, offset=1).tolist() == [[1, 1]] * 5
    for duplicate in duplicates:
        assert duplicate(x, offset=1).tolist() == expected
        assert len(duplicate.trainable_params()) == 4


def test_sequential_cell_is_a_sequence():
    net = nn.SequentialCell({"first": nn.Dense(2, 2, "ones", 1), "second": nn.ReLU()}).append(
        nn.Dense(2, 1, -1, "zeros")
    )
    assert (len(net), net(ops.ones(2)).tolist(), net[:1](ops.ones(2)).tolist()) == (3, [-6], [3, 3])
    assert net[0].weight.name == "first.weight"
    assert len(net[1:].append(nn.ReLU())) == 3
    assert net[np.int64(1)] is net.second
    net[2] = nn.ReLU()
    assert repr(net) == (
        "SequentialCell(\n  (first): Dense(input_channels=2, output_channels=2, has_bias=True)\n"
        "  (second): ReLU()\n  (2): ReLU()\n)"
    )


def test_dense_starts_uniform_within_its_bound():
    gs.manual_seed(0)
    weight = nn.Dense(400, 300).weight.asnumpy()
    assert 0.0499 < np.abs(weight).max() <= 0.05
    assert weight.std() == pytest.approx(0.05 / math.sqrt(3), rel=0.01)


def test_cross_entropy_worked_examples():
    logits = gs.Tensor([[0.0, math.log(3)], [1e4, 0.0]])
    assert nn.CrossEntropyLoss(reduction="none")(
        logits, gs.Tensor([0, 1], gs.uint8)
    ).tolist() == pytest.approx([math.log(4), 1e4])
    assert nn.CrossEntropyLoss()(logits, gs.Tensor([0, -100])).item() == pytest.approx(math.log(4))
    halves = (math.log(4) + math.log(4 / 3)) / 2
    assert ops.cross_entropy(logits[0], gs.Tensor([0.5, 0.5])).item() == pytest.approx(halves)
    assert ops.cross_entropy(logits[0], gs.Tensor(1), label_smoothing=1).item() == pytest.approx(halves)


def test_sgd_worked_example():
    w = gs.Parameter([1.0])
    optimizer = nn.SGD([w], learning_rate=0.1, momentum=0.5, dampening=0.5, loss_scale=2)
    for expected in (0.9, 0.75):  # Velocities 1 and 0.5 * 1 + 0.5 * 2.
        optimizer((gs.Tensor([2.0 if expected == 0.9 else 4.0]),))
        assert w.item() == pytest.approx(expected)


def test_step_uses_what_backward_left_and_counts_each_parameters_own_updates():
    early, late = gs.Parameter([0.0]), gs.Parameter([0.0])
    optimizer = mint.optim.AdamW([early, late], lr=0.1, weight_decay=0)
    for loss in (lambda: early * 3, lambda: early * 3 - late * 5):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    # With a constant gradient each of Adam's steps is the learning rate.
    assert (early.item(), late.item()) == pytest.approx((-0.2, 0.1))


def test_generators_are_independent_and_repeatable():
    first, second = gs.Generator().manual_seed(5), gs.Generator().manual_seed(5)
    with threads(1):
        expected = ops.randn(100_000, generator=first).asnumpy()
    ops.rand(3)
    with threads(3):
        np.testing.assert_array_equal(ops.randn(100_000, generator=second).asnumpy(), expected)
    assert (expected.mean(), expected.std()) == pytest.approx((0, 1), abs=0.01)
    assert first.seed() == first.initial_seed() != 5


def test_every_permutation_is_about_equally_likely():
    gs.set_seed(0)
    _, counts = np.unique([ops.randperm(3).tolist() for _ in range(3000)], axis=0, return_counts=True)
    assert counts == pytest.approx([500] * 6, abs=70)
