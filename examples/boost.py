"""Trains a small residual network on Fashion-MNIST with each feature of `boost`, and measures its effect."""

import argparse
import statistics
import sys
import time
from typing import Any

import glassine as gs
from glassine import boost, dataset, nn, ops
from glassine.dataset import transforms, vision

BATCH = 64
ROUND = 116  # Whole cycles of the accumulation, 4 steps, and of the continuous schedule, 29.


def manual(switch: str, **settings: Any) -> dict[str, Any]:
    return {"boost_config_dict": {"boost": {"mode": "manual", switch: True}, switch: settings}}


# The arguments of `Model` for each.
FEATURES: dict[str, dict[str, Any]] = {
    "none": {},
    "accumulation": manual("grad_accumulation", grad_accumulation_step=4),
    "freeze-continuous": manual("grad_freeze", freeze_type=0),
    "freeze-interval": manual("grad_freeze", freeze_type=1),
    "less-bn": manual("less_bn", fn_flag=False, gc_flag=False),
    "less-bn-head": manual("less_bn", fn_flag=True, gc_flag=False),
    "less-bn-centred": manual("less_bn", fn_flag=False, gc_flag=True),
    "O1": {"boost_level": "O1"},
    "float16": {"amp_level": "O2"},
    "float16-groups": {"amp_level": "O2", **manual("loss_scale_group")},
}


def normalized(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Cell]:
    return [nn.Conv2d(inputs, outputs, size, stride), nn.BatchNorm2d(outputs)]


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        width = outputs // 2
        self.branch = nn.SequentialCell(
            *(*normalized(inputs, width, 1), nn.ReLU()),
            *(*normalized(width, width, 3, stride), nn.ReLU()),
            *normalized(width, outputs, 1),
        )
        self.shortcut = nn.SequentialCell(normalized(inputs, outputs, 1, stride) if stride > 1 else [])

    def construct(self, x: gs.Tensor) -> gs.Tensor:
        return ops.relu(self.branch(x) + self.shortcut(x))


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.early = nn.SequentialCell(
            *normalized(1, 32, 3, 2), nn.ReLU(), Bottleneck(32, 32), Bottleneck(32, 32)
        )
        self.late = nn.SequentialCell(Bottleneck(32, 64, 2), Bottleneck(64, 64))
        self.head = nn.Dense(64, 10)
        # It changes no gradient unless `Model` is given it as the loss scale manager.
        self.scales = boost.GroupLossScaleManager(
            4096, [self.early.trainable_params(), self.late.trainable_params() + self.head.trainable_params()]
        )

    def construct(self, images: gs.Tensor) -> Any:
        x = self.scales(self.early(images), 1, 2)
        return self.scales(self.head(self.late(x).mean((2, 3))), 2, 3)


def batches(folder: str, usage: str, samples: int | None, **shards: Any) -> dataset.Dataset:
    rows = dataset.FashionMnistDataset(folder, usage, samples, **shards).batch(BATCH, usage == "train")
    rows = rows.map([vision.Rescale(1 / 255, 0), vision.HWC2CHW()], "image")
    return rows.map(transforms.TypeCast(gs.int32), "label")


def trained(feature: str, train: dataset.Dataset, epochs: int) -> gs.Model:
    net = Net()
    options = dict(FEATURES[feature])
    if feature == "float16-groups":
        options["loss_scale_manager"] = net.scales
    # A schedule counts updates, not batches.
    updates = epochs * len(train) // (4 if feature == "accumulation" else 1)
    rate = nn.CosineDecayLR(0.0, 0.05, max(updates, 1))
    optimizer = nn.Momentum(net.trainable_params(), rate, 0.9, weight_decay=1e-4)
    model = gs.Model(net, nn.CrossEntropyLoss(), optimizer, {"accuracy"}, **options)
    model.train(epochs, train)
    return model


def timed_round(models: list[gs.Model], batch: list[gs.Tensor]) -> list[float]:
    """The mean seconds of each one's step. They take turns, so that a busy machine slows all alike."""
    steps = [model.train_network.set_train() for model in models]
    seconds = [0.0] * len(steps)
    for _ in range(ROUND):
        for i, step in enumerate(steps):
            start = time.perf_counter()
            step(*batch)
            seconds[i] += (time.perf_counter() - start) / ROUND
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"of {', '.join(FEATURES)}; all by default")
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist", help="folder of the IDX files")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--samples", type=int, help="use only so many images")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5, help=f"of {ROUND} timed steps each")
    args = parser.parse_args()
    if unknown := [feature for feature in args.features if feature not in FEATURES]:
        parser.error(f"there is no feature '{unknown[0]}'; choose from {', '.join(FEATURES)}")
    models = {}
    for feature in args.features or FEATURES:
        gs.set_seed(args.seed)
        try:
            train, test = (batches(args.data, usage, args.samples) for usage in ("train", "test"))
        except (OSError, ValueError) as error:
            sys.exit(f"{error}\nInstall Debian's dataset-fashion-mnist, or pass --data DIR.")
        model = models[feature] = trained(feature, train, args.epochs)
        print(f"{feature:<18} test accuracy {model.eval(test)['accuracy']:.2%}", flush=True)
    batch = next(iter(train))
    rounds = [timed_round(list(models.values()), batch) for _ in range(args.rounds)]
    for feature, seconds in zip(models, zip(*rounds, strict=True), strict=False):
        shares = [own / whole[0] for own, whole in zip(seconds, rounds, strict=True)]
        print(
            f"{feature:<18} {statistics.median(seconds) * 1e3:.2f} ms a step, "
            f"{min(shares):.0%} to {max(shares):.0%} of the first one's"
        )


if __name__ == "__main__":
    main()
