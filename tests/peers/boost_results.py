"""Prints, as JSON, what `boost` gives in the package named by its argument."""

import importlib
import json
import sys

import numpy as np

ms = importlib.import_module(sys.argv[1])
nn, boost = (importlib.import_module(f"{sys.argv[1]}.{name}") for name in ("nn", "boost"))
draws = np.random.default_rng(0)


def random(*shape):
    return ms.Tensor(draws.normal(size=shape).astype(np.float32))


class Unit(nn.Cell):
    def __init__(self, inputs, **settings):
        super().__init__()
        self.conv = nn.Conv2d(inputs, 32, 1, **settings)
        self.bn = nn.BatchNorm2d(32)

    def construct(self, x):
        return self.bn(self.conv(x))


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.units = nn.SequentialCell([Unit(3), Unit(32, has_bias=True), Unit(32, group=2), Unit(32)])
        self.hidden = nn.Dense(32, 16)
        self.fc = nn.Dense(16, 4)
        for weight in self.trainable_params():
            weight.set_data(random(*weight.shape))


freezer = boost.GradientFreeze(2, 0, 0.5, 10)
settings = [(groups, p, 100) for groups in (1, 2, 4, 10) for p in (0.1, 0.5, 0.7, 0.9)]
found = {
    "continuous": [freezer.generate_freeze_index_sequence(groups, 0, p, n) for groups, p, n in settings],
    "interval": [
        [group > 0 for group in freezer.generate_freeze_index_sequence(groups, 1, p, n)]
        for groups, p, n in settings
    ],
    "groups": [
        [[weight.name for weight in group] for group in freezer.split_parameters_groups(Net(), count)]
        for count in (1, 2, 3, 5, 10)
    ],
}

net = Net()
boost.LessBN(net, True)
found["head"] = [net.fc(x).asnumpy().tolist() for x in (random(3, 16), random(3, 16) * 1e-4)]

process = boost.OptimizerProcess(nn.Momentum([{"params": net.trainable_params()}], 0.1, 0.9))
process.add_grad_centralization(net)
# MindSpore has no kernel to centre them with on a CPU.
found["centred"] = [
    (group.get("grad_centralization"), [weight.name.removeprefix("network.") for weight in group["params"]])
    for group in process.origin_params
    if "params" in group
]

accumulate = boost.GradientAccumulation(2, nn.Momentum(net.trainable_params(), 0.1, 0.9))
for _ in range(4):
    accumulate(ms.Tensor(0.0), tuple(random(*weight.shape) for weight in net.trainable_params()))
found["weights"] = [weight.asnumpy().ravel().tolist() for weight in net.trainable_params()]
print(json.dumps(found))
