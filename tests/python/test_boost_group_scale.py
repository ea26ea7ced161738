"""A loss scale for each group of layers."""

import numpy as np
import pytest

import glassine as gs
from boost_support import manual
from glassine import boost, nn

GROW, SHRINK = 2**0.001, 2**-0.5


class Chain(nn.Cell):
    """x * first * second, with a group for each."""

    def __init__(self, scales, first=2.0, second=3.0, dtype=gs.float32):
        super().__init__()
        self.first, self.second = gs.Parameter([first]), gs.Parameter([second])
        self.manager = boost.GroupLossScaleManager(scales, [[self.first], [self.second]])
        self.dtype = dtype
        self.marks_end = True

    def construct(self, x, loss_factor=1.0):
        x = self.manager(x.to(self.dtype), 0, 1) * self.first.to(self.dtype)
        x = self.manager(x, 1, 2) * self.second.to(self.dtype)
        return (self.manager(x, 2, 3) if self.marks_end else x).float() * loss_factor


def step_of(net, rate=1.0):
    return gs.build_train_network(net, nn.SGD(net.trainable_params(), rate), loss_scale_manager=net.manager)


def scales(net):
    return [scale.item() for scale in net.manager.dynamic_loss_scale[1:-1]]


def test_gradients_change_scale_where_they_cross(mode):
    net, x = Chain([8, 64]), gs.Tensor([5.0])
    gradients = mode(gs.grad(net, 0, net.trainable_params()))
    assert [g.item() for g in gradients(x)[1]] == [15, 10]  # No step has asked for scales.
    net.manager.set_loss_scale_status(2, [8, 64])
    by_x, by_weights = gradients(x)
    assert (by_x.item(), [g.item() for g in by_weights]) == (6, [15 * 8, 10 * 64])
    assert net.manager.update_loss_scale_status(1, 0.5).item() == 32
    assert scales(net) == [8, 32]


def test_a_good_step_grows_every_scale_and_divides_by_the_new_ones():
    net = Chain([8, 64])
    loss, overflow, scale = step_of(net)(gs.Tensor([5.0]))
    assert (loss.item(), overflow.item(), scale.item()) == (30, False, 8)
    np.testing.assert_allclose(scales(net), [8 * GROW, 64 * GROW], 1e-6)
    np.testing.assert_allclose([net.first.item(), net.second.item()], [2 - 15 / GROW, 3 - 10 / GROW], 1e-6)


@pytest.mark.parametrize(
    ("first", "second", "initial", "factors"),
    [
        (2, 3, [30000, 64], [SHRINK, GROW]),  # 3 * 30000 is beyond float16.
        (2, 3, [8, 40000], [GROW, SHRINK]),  # The first group gets an infinite gradient, but is not to blame.
        (0.5, 3, [8, 30000], [GROW, SHRINK]),  # Only the gradient that leaves the second group overflows.
    ],
)
def test_an_overflow_shrinks_its_own_group_and_skips_the_whole_update(first, second, initial, factors):
    net = Chain(initial, float(first), float(second), gs.float16)
    assert step_of(net)(gs.Tensor([1.0]))[1]
    np.testing.assert_allclose(scales(net), np.multiply(initial, factors), 1e-6)
    assert (net.first.item(), net.second.item()) == (first, second)


def test_each_group_gets_its_gradients_into_the_range_of_float16():
    # The gradients are 2^-41 and 2^-3.
    net = Chain([2.0**40, 2.0**18], 2.0**15, 2.0**-23, gs.float16)
    optimizer = nn.Momentum(net.trainable_params(), 0.0, 0.5)
    step = boost.BoostTrainOneStepWithLossScaleCell(net, optimizer, net.manager)
    assert not step(gs.Tensor([2.0**-2]), 2.0**-16)[1]
    np.testing.assert_allclose([m.item() * GROW for m in optimizer.moments], [2.0**-41, 2.0**-3], 1e-3)


def test_a_frozen_group_keeps_its_scale():
    net = Chain(16)
    optimizer = boost.FreezeOpt(nn.SGD(net.trainable_params()), [[net.second]])
    boost.BoostTrainOneStepWithLossScaleCell(net, optimizer, net.manager)(gs.Tensor([1.0]))
    np.testing.assert_allclose(scales(net), [16, 16 * GROW], 1e-6)


def test_endless_overflows_are_an_error_and_leave_usable_scales():
    net = Chain(16)
    step = step_of(net)
    with pytest.raises(RuntimeError, match="1000 steps in a row"):
        for _ in range(1001):
            step(gs.Tensor([np.nan]))
    assert not step(gs.Tensor([1.0]))[1]


def test_mistakes_are_refused_before_any_update():
    net, x = Chain(16), gs.Tensor([1.0])
    net.marks_end = False
    with pytest.raises(RuntimeError, match=r"never marks the end of group 2.*manager\(x, 2, 3\)"):
        step_of(net)(x)
    assert (net.first.item(), net.second.item()) == (2, 3)
    with pytest.raises(ValueError, match="'layer2': got 4"):
        net.manager(x, 2, 4)
    with pytest.raises(ValueError, match="one number, or 2: one per group"):
        step_of(Chain([1, 2, 3]))
    with pytest.raises(ValueError, match="'init_loss_scale'"):
        Chain(0)
    with pytest.raises(TypeError, match="must come from a GroupLossScaleManager"):
        gs.Model(net, optimizer=nn.SGD(net.trainable_params()), boost_config_dict=manual("loss_scale_group"))
    for groups, message in (([[net.first]], "'second'.*in none"), ([[net.first]] * 2, "'first' is in two")):
        net.manager.loss_scale_groups = groups
        with pytest.raises(ValueError, match=message):
            step_of(net)
