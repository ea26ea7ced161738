"""What whole scripts lean on: import paths, callbacks, schedulers, and settings."""

import copy
import importlib
import os
import time

import numpy as np
import pytest

import glassine as gs
from glassine import _imports, amp, dataset, mint, nn, ops, train
from glassine.common import initializer as init
from glassine.experimental import optim
from support import counted, run_python


def test_every_path_imports_and_every_public_name_is_there():
    packages = "nn train dataset dataset.vision numpy log experimental.optim experimental.optim.lr_scheduler"
    for path in ["glassine", *_imports._TARGETS, *(f"glassine.{name}" for name in packages.split())]:
        module = importlib.import_module(path)
        assert all(hasattr(module, name) and name in dir(module) for name in module.__all__)
    with pytest.raises(ModuleNotFoundError, match=r"glassine\.nn\.optim\.thor"):
        importlib.import_module("glassine.nn.optim.thor")
    with pytest.raises(AttributeError, match="Thor"):
        _ = nn.optim.Thor


def test_importing_a_path_hides_no_function_of_its_name():
    code = """
        from glassine.common.mutable import mutable
        from glassine.profiler.mstx import mstx
        from glassine.profiler.schedule import ProfilerAction, schedule
        from glassine.common import lazy_inline
        print(gs.profiler.schedule is schedule, gs.profiler.mstx is mstx)
        print(gs.common.mutable is mutable, lazy_inline is gs.lazy_inline)
    """
    assert run_python(code).split() == ["True"] * 4


@pytest.mark.parametrize("name", ["jit", "export", "load", "lazy_inline", "common", "nn", "profiler", "tile"])
def test_any_part_can_be_the_first_to_load(name):
    assert run_python(f"print(gs.{name}.__name__.rpartition('.')[2])").strip() == name


def test_import_leaves_the_rest_for_its_first_use():
    code = """
        import sys
        print([name for name in ("numpy", "glassine.train", "glassine.amp") if name in sys.modules])
        print(nn.optim.adam.Adam is nn.Adam, gs.common.parameter.Parameter is gs.Parameter, gs.int)
        print(gs.train.callback.Callback is gs.Callback, gs.dataset.engine.zip is gs.dataset.zip)
    """
    assert run_python(code).splitlines() == ["[]", "True True Int32", "True True"]


def test_the_logger_follows_its_variable():
    code = "import sys; sys.stderr = sys.stdout; gs.log.info('a %d', 1); gs.log.warning('b')"
    levels = [[line.split()[0] for line in run_python(code, GLOG_v=v).splitlines()] for v in (None, 1, 3)]
    assert levels == [["[WARNING]"], ["[INFO]", "[WARNING]"], []]


def counting_model(rows=4):
    """Its weight is the number of steps so far."""
    net = nn.Dense(1, 1, 0.0, has_bias=False)
    model = gs.Model(net, lambda y, _: -y.mean(), nn.SGD(net.trainable_params(), 1.0), {"loss"})
    return model, dataset.NumpySlicesDataset((np.ones((rows, 1, 1), "f4"), np.arange(rows)), shuffle=False)


def test_training_goes_on_in_its_mode_after_a_callback_evaluates():
    (model, data), modes = counting_model(), []
    model.predict_network.register_forward_hook(lambda cell, *_: modes.append(cell.training))
    model.train(1, data, train.LambdaCallback(on_train_step_end=lambda _: model.eval(data.take(1))))
    assert modes == [True, False] * 4


def test_older_names_of_a_built_in_callback_can_be_redefined():
    class Steps(gs.LossMonitor):
        def step_end(self, run_context):
            seen.append(run_context.original_args().mode)

    (model, data), seen = counting_model(2), []
    model.fit(1, data, data, callbacks=Steps())
    model.eval(data, Steps())
    assert seen == ["train", "train", "eval", "eval"]


@pytest.mark.parametrize("repeats", [1, -1])
def test_a_sunk_epoch_has_sink_size_steps_and_goes_on_through_the_data(repeats):
    (model, data), seen = counting_model(), []

    def note(context):
        run = context.original_args()
        seen.append((run.cur_epoch_num, run.train_dataset_element[1].item()))

    model.train(3, data.repeat(repeats), train.LambdaCallback(on_train_step_end=note), True, 3, 1)
    assert seen == [(2, 3), (2, 0), (2, 1), (3, 2), (3, 3), (3, 0)]
    with pytest.raises(ValueError, match="dataset_sink_mode=True"):
        model.train(1, data, sink_size=3)


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"keep_checkpoint_max": 2, "keep_checkpoint_per_n_minutes": 3}, [1, 4, 7, 8, 9]),
        ({"keep_checkpoint_max": 0, "keep_checkpoint_per_n_minutes": 5}, [1, 6, 9]),
        ({"save_checkpoint_seconds": 240}, [4, 8, 9]),
    ],
)
def test_saving_and_keeping_by_the_clock(tmp_path, monkeypatch, settings, steps):
    model, data = counting_model(9)
    monkeypatch.setattr(time, "monotonic", lambda: model.predict_network.weight.item() * 60)
    model.train(1, data, gs.ModelCheckpoint("a", tmp_path, gs.CheckpointConfig(**settings)))
    assert sorted(os.listdir(tmp_path)) == [f"a-1_{step}.ckpt" for step in steps]


def test_ctrl_c_leaves_a_checkpoint_if_asked(tmp_path):
    def interrupt(context):
        if context.original_args().cur_step_num == 6:
            raise KeyboardInterrupt

    for asks in (False, True):
        model, data = counting_model()
        saver = gs.ModelCheckpoint(
            "a", tmp_path, gs.CheckpointConfig(99, exception_save=asks, async_save=True)
        )
        with pytest.raises(KeyboardInterrupt):
            model.train(9, data, [train.LambdaCallback(on_train_step_end=interrupt), saver])
        assert os.listdir(tmp_path) == ["a-2_2_breakpoint.ckpt"] * asks
    assert gs.load_checkpoint(tmp_path / "a-2_2_breakpoint.ckpt")["weight"].item() == 6


def test_a_rate_that_follows_a_schedule_is_not_silently_left_alone():
    net = nn.Dense(1, 1)
    model = gs.Model(net, lambda y, _: y.sum(), nn.SGD(net.trainable_params(), [0.1]))
    with pytest.raises(ValueError, match="learning rates are numbers"):
        model.train(1, counting_model()[1], train.LearningRateScheduler(lambda rate, step: rate))


def test_a_groups_rate_is_its_own_and_a_scheduler_resumes_and_compiles_nothing():
    weights = [gs.Parameter([0.0]), gs.Parameter([0.0])]
    optimizer = mint.optim.SGD([{"params": [weight]} for weight in weights], 1.0)
    optimizer.param_groups[0]["lr"] = 4.0
    scheduler = optim.lr_scheduler.StepLR(optimizer, 2, 0.5, last_epoch=2)
    step = gs.jit(lambda: optimizer([ops.ones(1)] * 2))
    step()
    assert counted("graphs_compiled", lambda: (scheduler.step(), step())) == 0
    assert [weight.item() for weight in weights] == [-(2 + 1), -(0.5 + 0.25)]


def test_two_optimizers_fit_in_one_checkpoint(tmp_path):
    def adversaries():
        both = nn.Cell()
        both.first, both.second = (counting_model()[0].train_network for _ in range(2))
        return both

    saved, loaded = adversaries(), adversaries()
    saved.second(ops.ones((1, 1)), None)
    gs.save_checkpoint(saved, tmp_path / "a.ckpt")
    assert "second.optimizer.global_step" in gs.load_checkpoint(tmp_path / "a.ckpt", loaded)
    assert [step.optimizer.global_step.item() for step in loaded.cells()] == [0, 1]


def test_lamb_moves_each_parameter_by_a_share_of_its_norm(mode):
    # After the correction of its bias, Adam's first step is the gradient's sign: here (1, -1) + 0.5 (3, 4).
    weight, zero = gs.Parameter([3.0, 4.0]), gs.Parameter([0.0])
    mode(nn.Lamb([weight, zero], 0.1, weight_decay=0.5))([gs.Tensor([7.0, -2.0]), gs.Tensor([1.0])])
    step = np.array([2.5, 1.0])
    assert weight.tolist() == pytest.approx([3, 4] - 0.1 * 5 * step / np.linalg.norm(step), rel=1e-5)
    assert zero.item() == pytest.approx(-0.1, rel=1e-4)


def test_a_composed_optimizer_checks_all_gradients_first_and_spares_what_is_frozen():
    weights = [gs.Parameter(ops.ones(2, gs.float16)), gs.Parameter([1.0])]
    optimizer = nn.Adagrad(weights, 0.0, 0.5)
    with pytest.raises(ValueError, match=r"the shape \(1,\)"):
        optimizer([ops.ones(2), ops.ones(2)])
    weights[1].requires_grad = False
    optimizer([gs.Tensor([1e-4, 0], gs.float16), ops.ones(1)])
    assert [weight.tolist() for weight in weights] == [[0.5, 1], [1]]
    nn.Adagrad(weights[:1], 4.0, 0.5, update_slots=False)([ops.ones(2)])
    assert weights[0].tolist() == [0.25, 0.75]


def test_o1_lowers_prelu_and_ger():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.cell, self.prelu, self.ger = nn.PReLU(), ops.PReLU(), ops.Ger()

        def construct(self, x):
            return [y.item() for y in (self.cell(x), self.prelu(x, ops.ones(1)), self.ger(x[0], ops.ones(1)))]

    net, x = copy.deepcopy(amp.auto_mixed_precision(Net(), "O1")), gs.Tensor([[2049.0]])
    assert net(x) == [2048] * 3  # As float16 rounds it.
    with pytest.warns(UserWarning, match="already"):
        assert amp.custom_mixed_precision(net, white_list=[ops.Ger])(x) == [2049, 2049, 2048]


def test_a_dump_of_the_failing_ops_inputs(tmp_path):
    with pytest.raises(IndexError), gs.debug.dump(tmp_path, op_debug_mode=4):
        ops.gather(ops.ones(2) * 3, gs.Tensor([7]), 0)
    assert [np.load(path).ravel().tolist() for path in sorted(tmp_path.rglob("*.npy"))] == [[3, 3], [7]]


@pytest.mark.parametrize(
    ("distribution", "bound"),
    [("uniform", 3**0.5), ("truncated_normal", 2 / 0.8796), ("untruncated_normal", 9)],
)
def test_variance_scaling(distribution, bound):
    gs.manual_seed(0)
    values = init.initializer(init.VarianceScaling(3, "fan_avg", distribution), (400, 200)).asnumpy()
    assert (values.std(), np.abs(values).max() <= bound / 10) == (pytest.approx(0.1, rel=0.01), True)


def test_an_initializer_that_extends_one_of_ours():
    class Doubled(init.Constant):
        def _initialize(self, arr):
            super()._initialize(arr)
            arr *= 2

    assert init.initializer(Doubled(3), [np.int64(2)], gs.bfloat16).tolist() == [6, 6]
    clone = gs.Parameter([1.0], "w").clone(np.float32(5))
    assert (type(clone), clone.name, clone.tolist()) == (gs.Parameter, "w", [5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Accuracy()(ops.ones((4, 1)), ops.ones((4, 1))), "two or more classes"),
        (lambda: nn.Accuracy("multilabel")(ops.ones((4, 2)) / 3, ops.ones((4, 2))), "zeros and ones"),
        (lambda: nn.Accuracy()(1, 2, 3), "eval_indexes"),
        (lambda: nn.F1()(ops.ones((1, 2)), gs.Tensor([2])), "from 0 to 1"),
        (lambda: gs.set_context(save_graphs="yes"), "'save_graphs'"),
        (lambda: train.LambdaCallback(on_step_end=print), "'on_train_step_end'"),
    ],
)
def test_bad_settings(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_gradient_uses_the_last_call_only_while_that_still_holds(mode):
    net = nn.SequentialCell(nn.Dense(1, 1, 1.0, 0.0), nn.Dropout(p=0.5)).set_train().set_grad()
    calls = []
    net.register_forward_hook(lambda *_: calls.append(1))
    by_weight = ops.GradOperation(get_by_list=True)(net, net[0].weight)
    x = ops.ones((1000, 1))

    def runs(between, second=x):
        calls.clear()
        net(x)
        between()
        by_weight(second)
        return len(calls)

    loss, slope = mode(lambda: (net(x).sum(), by_weight(x)))()
    assert loss.item() == slope.item()
    assert runs(lambda: None) == 1
    assert runs(lambda: None, x.clone()) == 2
    assert runs(lambda: x.add_(1)) == 2
    assert runs(lambda: net[0].weight.set_data(2)) == 2
    assert runs(lambda: net.set_train(False)) == 2
    assert runs(lambda: gs.grad(lambda: net(x), None, net[0].weight)()) == 3


def test_an_initializers_tensor_is_ready():
    assert gs.common.initializer.initializer("ones", [2]).init_data().tolist() == [1, 1]
