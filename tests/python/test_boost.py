"""Gradient accumulation, `AutoBoost`, and boost's features together through `Model`."""

import copy
import importlib
import sys

import numpy as np
import pytest

import glassine as gs
from boost_support import manual, names, random, residual_net, values
from glassine import amp, boost, dataset, nn, ops
from support import ROOT, run

IMAGES, LABELS = random(24, 16, 2, 2), gs.Tensor(np.arange(24) % 3, gs.int32)
TWO_GROUPS = {"grad_freeze": {"param_groups": 2}}


@pytest.fixture(autouse=True)
def no_latest_configuration():
    yield
    boost.AutoBoost("O0")


def batches():
    return dataset.NumpySlicesDataset((IMAGES.asnumpy(), LABELS.asnumpy()), shuffle=False).batch(8)


def switched_on(*args):
    return {name for name, is_on in boost.AutoBoost(*args).boost_config.items() if is_on}


def test_accumulation_updates_by_the_mean_of_every_n_gradients(mode):
    weight = gs.Parameter([0.0], "w")
    accumulate = boost.GradientAccumulation(2, nn.SGD([weight], 0.1))
    step = mode(lambda grad: accumulate("loss", [grad * 1]))
    seen = [(step(gs.Tensor([grad])), weight.item()) for grad in (1.0, 3.0, 10.0, 10.0)]
    assert seen == [("loss", pytest.approx(value)) for value in (0, -0.2, -0.2, -1.2)]
    with pytest.raises(ValueError, match=r"got \(\), wanted a tensor of the shape \(1,\)"):
        step(gs.Tensor(1.0))


def test_accumulated_batches_train_as_one_large_batch_does():
    x, y, results = random(12, 4), random(12, 2, seed=1), []
    for parts in (1, 3):
        gs.set_seed(0)
        net = nn.Dense(4, 2)
        boost.AutoBoost("O0", manual("grad_accumulation", grad_accumulation_step=parts))
        step = boost.BoostTrainOneStepCell(
            nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params())
        )
        for batch in [*zip(x.chunk(parts), y.chunk(parts), strict=True)] * 2:
            step(*batch)
        results.append(values([net.weight])[0])
        assert gs.explain(step).breaks == []
    np.testing.assert_allclose(*results, 1e-5)


def test_a_batch_that_overflows_is_not_accumulated():
    weight = gs.Parameter([0.0], "w")
    settings = boost.AutoBoost("O0", manual("grad_accumulation", grad_accumulation_step=2))
    scale = nn.DynamicLossScaleUpdateCell(1024, 2, 100)
    step = boost.BoostTrainOneStepWithLossScaleCell(
        lambda x: weight * x, nn.SGD([weight], 0.1), scale, auto_boost=settings
    )
    results = [step(gs.Tensor(x)) for x in (1.0, np.inf, 3.0)]
    assert [(overflow.item(), scale.item()) for _, overflow, scale in results] == [
        (0, 1024),
        (1, 1024),
        (0, 512),
    ]
    assert weight.item() == pytest.approx(-0.2)


def test_levels_and_modes():
    assert switched_on("O0") == switched_on("O2", {"boost": {"mode": "disable_all"}}) == set()
    assert switched_on("O1") == {"less_bn", "grad_freeze"}
    assert switched_on("O2", {"boost": {"mode": "auto"}}) == {"less_bn", "grad_freeze", "adasum"}
    switches = {"mode": "manual", "less_bn": False, "grad_accumulation": True}
    assert switched_on("O1", {"boost": switches}) == {"grad_freeze", "grad_accumulation"}
    everything = {"less_bn", "grad_freeze", "adasum", "grad_accumulation", "loss_scale_group"}
    assert switched_on("O0", {"boost": {"mode": "enable_all"}}) == everything
    with pytest.warns(UserWarning, match=r"'auto' overrules \['less_bn'\]"):
        assert "less_bn" in switched_on("O1", {"boost": {"less_bn": False, "adasum": False}})
    with pytest.warns(UserWarning, match="'grad_accumulation' is off"):
        boost.AutoBoost("O1", {"common": {"grad_accumulation_step": 4}})


def test_the_defaults():
    settings = boost.AutoBoost("O1")
    assert (settings.device_number, settings.grad_accumulation_step) == (8, 1)
    net = nn.SequentialCell([nn.Dense(16, 16) for _ in range(20)])
    _, optimizer = settings.network_auto_process_train(net, nn.SGD(net.trainable_params()))
    assert isinstance(net[19], boost.CommonHeadLastFN)
    assert optimizer.param_groups[0]["grad_centralization"]
    schedule = optimizer.train_strategy.tolist()
    assert (len(optimizer.opts), len(schedule)) == (10, int(1.01 * 65536))
    assert "".join("F" if group else "0" for group in schedule[:15]) == "0F00F00F00F000F"


def test_the_latest_configuration_is_the_programs_and_a_model_leaves_it_alone():
    first = boost.AutoBoost("O1", TWO_GROUPS)
    second = boost.AutoBoost("O2", TWO_GROUPS | {"adasum": {"device_number": 2}})
    assert copy.deepcopy(first).level == first.level == "O1"
    net = residual_net()
    processed = second.network_auto_process_train(net, nn.SGD(net.trainable_params()))
    step = amp.build_train_network(*processed, nn.CrossEntropyLoss(), boost_level="O2")
    assert (step.optimizer, step.auto_boost) == (processed[1], second)
    gs.Model(residual_net(), boost_level="O1")
    assert (boost.AutoBoost(), second.device_number) == (second, 2)


@pytest.mark.parametrize(
    ("level", "config", "kind", "message"),
    [
        ("O3", "", ValueError, "'level': got 'O3'"),
        ("O1", {"boost": {"mode": "fast"}}, ValueError, "'mode': got 'fast'"),
        ("O1", manual("dim_reduce"), ValueError, "'dim_reduce' .* does not exist here; set it False"),
        ("O1", "boost.json", TypeError, "json.load"),
        ("O1", {"lessbn": {}}, ValueError, "got 'lessbn'"),
        ("O1", {"less_bn": True}, TypeError, "wanted a dict"),
        ("O1", {"less_bn": {"freeze_p": 0.5}}, ValueError, "wanted 'fn_flag' or 'gc_flag'"),
        ("O1", {"boost": {"less_bn": "False"}}, TypeError, "'less_bn'"),
        ("O1", manual("grad_accumulation", grad_accumulation_step=0), ValueError, "1 or more"),
    ],
)
def test_bad_configurations(level, config, kind, message):
    with pytest.raises(kind, match=message):
        boost.AutoBoost(level, config)


def test_a_model_learns_at_o1_and_its_checkpoint_serves_a_model_for_evaluation(tmp_path):
    net = residual_net()
    optimizer = nn.Adam(net.trainable_params(), 0.0)
    model = gs.Model(
        net, nn.CrossEntropyLoss(), optimizer, {"accuracy"}, boost_level="O1", boost_config_dict=TWO_GROUPS
    )
    model.train(30, batches(), gs.LearningRateScheduler(lambda rate, step: 0.03))
    assert model.eval(batches())["accuracy"] == 1
    assert net[3].multiplier.item() > 2
    assert [name for name in names(net.trainable_params()) if "gamma" in name] == ["0.branch.7.gamma"]
    gs.save_checkpoint(model.train_network, tmp_path / "all.ckpt")
    served = gs.Model(residual_net(), boost_level="O1")
    gs.load_checkpoint(tmp_path / "all.ckpt", served.predict_network)
    np.testing.assert_allclose(served.predict(IMAGES), model.predict(IMAGES), 1e-5, 1e-6)
    with pytest.raises(ValueError, match="BoostTrainOneStepCell"):
        gs.Model(model.train_network, boost_level="O1")


class Grouped(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = residual_net()
        groups = [self.layers[0].trainable_params(), self.layers[3].trainable_params()]
        self.scales = boost.GroupLossScaleManager([2**20, 256], groups)

    def construct(self, x):
        return self.scales(self.layers[1:](self.scales(self.layers[0](x), 1, 2)), 2, 3)


def test_a_resumed_run_equals_an_unbroken_one_with_everything_on(tmp_path):
    def model():
        net = Grouped()
        return gs.Model(
            net,
            nn.CrossEntropyLoss(),
            nn.Adam(net.trainable_params(), nn.CosineDecayLR(0.0, 0.01, 20)),
            amp_level="O2",
            loss_scale_manager=net.scales,
            boost_config_dict={"boost": {"mode": "enable_all"}, "common": {"grad_accumulation_step": 5}}
            | TWO_GROUPS,
        )

    unbroken, resumed = model(), model()
    unbroken.train(7, batches())
    gs.save_checkpoint(unbroken.train_network, tmp_path / "half.ckpt")
    unbroken.train(14, batches(), initial_epoch=7)
    stored = gs.load_checkpoint(tmp_path / "half.ckpt")
    assert stored["accumulation_step"] > 0 < stored["freeze_step"]
    assert stored["layer_loss_scale_1"] < 2**20
    assert gs.load_param_into_net(resumed.train_network, stored) == ([], [])
    resumed.train(14, batches(), initial_epoch=7)
    np.testing.assert_equal(*(values(own.train_network.get_parameters()) for own in (unbroken, resumed)))


def test_accumulated_sums_are_not_mistaken_for_weights_under_a_prefix():
    net = nn.Dense(2, 2)
    stored = {"net.weight": ops.ones((2, 2)), "net.bias": ops.ones(2)}
    stored |= {
        f"{state}.{name}": x * 0 for name, x in stored.items() for state in ("grad_accumulation", "boost_1")
    }
    assert gs.load_param_into_net(net, stored)[0] == []
    assert net.bias.tolist() == [1, 1]


def test_mindspores_import_paths():
    assert importlib.import_module("glassine.boost.grad_freeze").FreezeOpt is gs.boost.FreezeOpt


def test_the_example_runs():
    features = ["O1", "float16-groups"]
    options = ["--epochs=1", "--samples=256", "--rounds=0"]
    lines = run([sys.executable, ROOT / "examples/boost.py", *features, *options]).splitlines()
    assert [line.split()[:3] for line in lines] == [[feature, "test", "accuracy"] for feature in features]
