"""Gradient freezing: the groups, the schedules, and the work that a frozen step leaves out."""

import collections

import numpy as np
import pytest

import glassine as gs
from boost_support import manual, names, random, values
from glassine import boost, mint, nn, ops
from glassine.experimental.optim import lr_scheduler

FREEZER = boost.GradientFreeze(4, 0, 0.5, 100)
sequence = FREEZER.generate_freeze_index_sequence


def layers(count):
    gs.set_seed(0)
    return nn.SequentialCell([nn.Dense(8, 8) for _ in range(count)])


def two_weights():
    return [gs.Parameter([0.0], name) for name in "ab"]


def test_the_continuous_schedule():
    assert sequence(4, 0, 0.5, 12) == [0, 0, 0, 1, 2, 3] * 2
    assert sequence(10, 0, 0.7, 29) == [0] * 20 + list(range(1, 10))  # Not 21: 6.3 // 0.3 in floats.


def test_the_interval_schedule():
    assert "".join("F" if group else "0" for group in sequence(10, 1, 0.7, 15)) == "0F00F00F00F000F"
    schedule = sequence(4, 1, 0.7, 20000)
    counts = collections.Counter(schedule)
    assert counts.pop(0) / len(schedule) == pytest.approx(0.7, abs=1e-3)
    shares = {group: count / counts.total() for group, count in counts.items()}
    assert shares == pytest.approx({1: 3 / 6, 2: 2 / 6, 3: 1 / 6}, abs=0.02)
    gs.set_seed(123)
    assert sequence(4, 1, 0.7, 20000) == schedule


@pytest.mark.parametrize("kind", [0, 1])
def test_the_length_and_the_ends_of_the_range(kind):
    assert len(sequence(10, kind, 0.7, 1000)) >= 1010
    assert sequence(1, kind, 0.7, 1000) == sequence(4, kind, 1, 1000) == [0] * 1010
    assert 0 not in sequence(4, kind, 0, 1000)[1:]


def test_blocks_and_groups():
    net = nn.Cell()
    listed = ["c0.w", "bn0.g", "bn0.b", "c1.w", "c1.bias", "bn1.g", "bn1.b", "c2.w", "c3.w", "c4.w"]
    listed += ["c5.w", "c5.bias", "bn5.g", "fc.w"]
    net.weights = gs.ParameterTuple(gs.Parameter([0.0], name) for name in listed)
    starts = {2: ["c0.w", "c2.w"], 5: ["c0.w", "c1.w", "c2.w", "c5.w", "fc.w"], 6: ["c0.w"] * 6}
    for count, firsts in starts.items():
        groups = FREEZER.split_parameters_groups(net, count)
        assert [names(group) for group in groups] == [listed[listed.index(first) :] for first in firsts]


def test_each_group_has_its_own_momentum_and_the_schedule_wraps(mode):
    a, b = two_weights()
    optimizer = boost.FreezeOpt(nn.Momentum([a, b], 1.0, 0.5), [[a, b], [b]], gs.Tensor([0, 1, 1], gs.int32))
    step = mode(lambda: optimizer([ops.ones(1) for _ in optimizer.scheduled_parameters]))
    seen = [(step(), a.item(), b.item())[1:] for _ in range(4)]
    assert seen == [(-1, -1), (-1, -2), (-1, -3.5), (-2.5, -5)]


def test_without_a_schedule_the_groups_take_turns_at_one_learning_rate_schedule():
    a, b = two_weights()
    optimizer = boost.FreezeOpt(nn.SGD([a, b], iter([1, 10, 100, 1000])), [[a], [b]])
    for _ in range(4):
        optimizer([ops.ones(1)] * 2)
    assert (a.item(), b.item(), optimizer.global_step.item()) == (-101, -1010, 4)


def test_groups_keep_their_settings_and_follow_a_scheduler_of_the_first_optimizer():
    a, b = two_weights()
    first = mint.optim.SGD([{"params": [a]}, {"params": [b], "lr": 4, "maximize": True}], lr=1)
    scheduler = lr_scheduler.ExponentialLR(first, 0.5)
    optimizer = boost.FreezeOpt(first, [[b], [{"params": [b, a], "lr": 100}]])
    scheduler.step()
    optimizer([ops.ones(1)])
    assert (a.item(), b.item()) == (0, 2)
    optimizer([gs.Tensor([1.0]), gs.Tensor([2.0])])
    assert (a.item(), b.item()) == (-100, -198)


def test_a_frozen_step_leaves_out_the_backward_work_of_the_frozen_layers():
    net = layers(8)  # Four blocks of two layers.
    _, optimizer = boost.GradientFreeze(4, 0, 0.25, 10).freeze_generate(net, nn.SGD(net.trainable_params()))
    step = boost.BoostTrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    reached = []
    for number, layer in enumerate(net):
        layer.weight.register_hook(lambda _, number=number: reached.append(number))
    for trained in (8, 6, 4, 2, 8):
        reached.clear()
        before = values(layer.weight for layer in net)
        step(random(5, 8), random(5, 8, seed=1))
        moved = [i for i, layer in enumerate(net) if (values([layer.weight])[0] != before[i]).any()]
        assert moved == sorted(reached) == list(range(8 - trained, 8))
        # Eight products forward; backward, one per weight and one per input but the earliest.
        assert gs.flops_collection()[0] == (8 + 2 * trained - 1) * 2 * 5 * 8 * 8
    report = gs.explain(step)
    assert (len(report.graphs), report.breaks) == (4, [])


def test_the_schedule_waits_for_an_accumulated_update():
    net = layers(4)
    config = manual("grad_freeze", "grad_accumulation", grad_accumulation_step=2)
    config["grad_freeze"] = {"param_groups": 2, "freeze_type": 0, "freeze_p": 0.5}
    step = gs.build_train_network(net, nn.SGD(net.trainable_params()), nn.MSELoss(), boost_config_dict=config)
    moves = []
    for _ in range(6):
        before = values([net[0].weight, net[3].weight])
        step(random(5, 8), random(5, 8, seed=1))
        moves.append(
            [(a != b).any() for a, b in zip(before, values([net[0].weight, net[3].weight]), strict=True)]
        )
    assert moves == [[0, 0], [1, 1], [0, 0], [0, 1], [0, 0], [1, 1]]


def test_a_network_with_too_few_blocks_trains_as_usual_and_says_so():
    results = []
    for freezes in (False, True):
        net = layers(2)
        optimizer = nn.Adam(net.trainable_params())
        if freezes:
            with pytest.warns(UserWarning, match="only 1 blocks.*'param_groups', now 4"):
                _, optimizer = FREEZER.freeze_generate(net, optimizer)
        step = boost.BoostTrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
        results.append([step(random(5, 8), random(5, 8, seed=1)).item() for _ in range(8)])
    assert results[0] == results[1]


def test_what_the_optimizer_lacks_stays_and_what_the_network_lacks_is_never_frozen():
    net, extra = layers(6), gs.Parameter([0.0], "extra")
    first = nn.SGD([extra, *net[2:].trainable_params()])
    _, optimizer = boost.GradientFreeze(2, 0, 0.5, 10).freeze_generate(net, first)
    assert [names(own.parameters)[:2] for own in optimizer.opts] == [
        ["extra", "2.weight"],
        ["extra", "4.weight"],
    ]


def test_freeze_cell_gives_a_step_per_group():
    a, b = two_weights()
    optimizer = boost.FreezeOpt(nn.SGD([a, b], 1.0), [[a, b], [b]])
    grad = ops.GradOperation(get_by_list=True, sens_param=True)
    whole, tail = boost.freeze_cell(False, lambda x: (a + b) * x, optimizer, 10.0, grad, True, None, None, 2)
    for step, x in [(tail, 1.0), (whole, 5.0), (tail, 3.0)]:
        step(gs.Tensor(x))
    np.testing.assert_allclose([a.item(), b.item()], [0, -20])


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda o, w: boost.GradientFreeze(4, 2, 0.5, 9), ValueError, "'freeze_type': got 2, wanted 0 or 1"),
        (lambda o, w: sequence(4, 2, 0.5, 9), ValueError, "'freeze_strategy'"),
        (lambda o, w: boost.GradientFreeze(4, 0, 1.5, 9), ValueError, "'freeze_p'"),
        (lambda o, w: boost.GradientFreeze(4, 0, 0.5, 10**12), ValueError, "a shorter schedule repeats"),
        (lambda o, w: boost.FreezeOpt(o, None, [0]), ValueError, "'train_parameter_groups'"),
        (lambda o, w: boost.FreezeOpt(nn.ReLU()), TypeError, "'opt'"),
        (lambda o, w: boost.FreezeOpt(o, w), TypeError, "a list of lists"),
        (lambda o, w: boost.FreezeOpt(o, [w, []]), ValueError, "at least one parameter"),
        (lambda o, w: boost.FreezeOpt(o, [two_weights()]), ValueError, "parameters of the optimizer"),
        (lambda o, w: boost.FreezeOpt(o, [w], [0, 1]), ValueError, "from 0 to 0"),
        (lambda o, w: boost.FreezeOpt(o, [w], gs.Tensor([0.0])), ValueError, "int32"),
        (lambda o, w: boost.FreezeOpt(o)([None]), ValueError, "2, one per parameter"),
    ],
)
def test_bad_input(make, kind, message):
    weights = two_weights()
    with pytest.raises(kind, match=message):
        make(nn.SGD(weights), weights)
