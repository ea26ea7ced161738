"""The models that are measured, written once for every framework.

`f` has the functions of torch.nn.functional, and the few more of each contender's `Functions`.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

BATCHES = 4
VOCABULARY, LENGTH = 256, 128  # Of `gpt`.

Weights = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]


def classified(f: Any, logits: Any, labels: Any) -> Any:
    return f.cross_entropy(logits, labels)


@dataclass
class Workload:
    forward: Callable[[Any, Weights, Any], Any]  # Of `f`, the weights and statistics, and an input.
    weights: Weights
    batches: list[tuple[Any, Any]]
    flops: int  # Of a step's products and convolutions.
    loss: Callable[[Any, Any, Any], Any] | None = classified  # Inference has none.
    statistics: Weights = field(default_factory=dict)


def initial(rng: np.random.Generator, layers: Shapes, gain: float = 1) -> Weights:
    """A weight and a bias for each layer. One with a single axis is a norm."""
    weights = {}
    for name, shape in layers.items():
        bound = gain / math.sqrt(math.prod(shape[1:]))
        weights[name] = np.ones(shape) if len(shape) == 1 else rng.uniform(-bound, bound, shape)
        weights[f"{name}.bias"] = np.zeros(shape[0])
    return {name: values.astype(np.float32) for name, values in weights.items()}


def tables(rng: np.random.Generator, **shapes: tuple[int, int]) -> Weights:
    return {name: rng.normal(0, 0.02, shape).astype(np.float32) for name, shape in shapes.items()}


def statistics_of(layers: Shapes) -> Weights:
    return {
        f"{name}.{kind}": np.full(shape, value, np.float32)
        for name, shape in layers.items()
        if len(shape) == 1
        for kind, value in (("mean", 0), ("variance", 1))
    }


def both(w: Weights, name: str) -> tuple[Any, Any]:
    return w[name], w[f"{name}.bias"]


def batch_norm(f: Any, w: Weights, name: str, x: Any, trains: bool = True) -> Any:
    return f.batch_norm(x, w[f"{name}.mean"], w[f"{name}.variance"], *both(w, name), training=trains)


def layer_norm(f: Any, w: Weights, name: str, x: Any) -> Any:
    return f.layer_norm(x, (x.shape[-1],), *both(w, name))


def attention(f: Any, w: Weights, block: int, x: Any, heads: int, is_causal: bool) -> Any:
    sequences, length, width = x.shape
    qkv = f.linear(x, *both(w, f"qkv{block}"))
    parts = [
        qkv[..., i * width : (i + 1) * width].reshape(sequences, length, heads, -1).swapaxes(1, 2)
        for i in range(3)
    ]
    mixed = f.scaled_dot_product_attention(*parts, is_causal=is_causal).swapaxes(1, 2).reshape(x.shape)
    return f.linear(mixed, *both(w, f"mix{block}"))


def transformer_layers(width: int, blocks: int) -> Shapes:
    block = {
        "norm1": (width,),
        "qkv": (3 * width, width),
        "mix": (width, width),
        "norm2": (width,),
        "up": (4 * width, width),
        "down": (width, 4 * width),
    }
    return {f"{name}{i}": shape for i in range(blocks) for name, shape in block.items()} | {"norm": (width,)}


def cnn() -> Workload:
    def forward(f: Any, w: Weights, x: Any) -> Any:
        x = f.images(x)
        for i in "12":
            x = f.conv2d(x, *both(w, f"conv{i}"), padding=1)
            x = f.max_pool2d(f.relu(batch_norm(f, w, f"norm{i}", x)), 2)
        return f.linear(f.features(x), *both(w, "out"))

    rng = np.random.default_rng(0)
    layers = {"conv1": (32, 1, 3, 3), "norm1": (32,), "conv2": (64, 32, 3, 3), "norm2": (64,)}
    batches = [(rng.random((64, 1, 28, 28), np.float32), rng.integers(0, 10, 64)) for _ in range(BATCHES)]
    # Three products for each of the forward pass, but the images need no gradient.
    flops = 2 * 64 * (2 * 28 * 28 * 32 * 9 + 3 * 14 * 14 * 64 * 32 * 9 + 3 * 3136 * 10)
    weights = initial(rng, layers | {"out": (10, 3136)})
    return Workload(forward, weights, batches, flops, statistics=statistics_of(layers))


def gpt(width: int = 256, blocks: int = 4, vocabulary: int = VOCABULARY, length: int = LENGTH) -> Workload:
    def forward(f: Any, w: Weights, x: Any) -> Any:
        x = f.embedding(x, w["tokens"]) + w["positions"][: x.shape[1]]
        for i in range(blocks):
            x = x + attention(f, w, i, layer_norm(f, w, f"norm1{i}", x), 4, is_causal=True)
            hidden = f.linear(layer_norm(f, w, f"norm2{i}", x), *both(w, f"up{i}"))
            x = x + f.linear(f.gelu(hidden, approximate="tanh"), *both(w, f"down{i}"))
        return f.linear(layer_norm(f, w, "norm", x), *both(w, "out")).reshape(-1, vocabulary)

    rng, sequences = np.random.default_rng(0), 8
    texts = rng.integers(0, vocabulary, (BATCHES, sequences, length + 1))
    weights = tables(rng, tokens=(vocabulary, width), positions=(length, width))
    weights |= initial(rng, transformer_layers(width, blocks) | {"out": (vocabulary, width)})
    flops = 6 * sequences * length * (blocks * (12 * width + 2 * length) + vocabulary) * width
    return Workload(forward, weights, [(text[:, :-1].copy(), text[:, 1:].ravel()) for text in texts], flops)


def bert(sequences: int, length: int) -> Workload:
    """The encoder of BERT-base, and its pooler."""
    width, blocks, vocabulary = 768, 12, 30_522

    def forward(f: Any, w: Weights, x: Any) -> Any:
        x = layer_norm(f, w, "norm", f.embedding(x, w["tokens"]) + w["positions"][:length])
        for i in range(blocks):
            x = layer_norm(f, w, f"norm1{i}", x + attention(f, w, i, x, 12, is_causal=False))
            hidden = f.gelu(f.linear(x, *both(w, f"up{i}")), approximate="none")
            x = layer_norm(f, w, f"norm2{i}", x + f.linear(hidden, *both(w, f"down{i}")))
        return f.tanh(f.linear(x[:, 0], *both(w, "pooler")))

    rng = np.random.default_rng(0)
    weights = tables(rng, tokens=(vocabulary, width), positions=(512, width))
    weights |= initial(rng, transformer_layers(width, blocks) | {"pooler": (width, width)})
    batches = [(x, x[:, 0]) for x in rng.integers(0, vocabulary, (BATCHES, sequences, length))]
    flops = 2 * sequences * (length * blocks * (12 * width + 2 * length) + width) * width
    return Workload(forward, weights, batches, flops, loss=None)


def resnet(trains: bool, images: int, height: int, width: int) -> Workload:
    """ResNet-18."""
    blocks = [(64, 64), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256), (256, 512), (512, 512)]

    def forward(f: Any, w: Weights, x: Any) -> Any:
        def layer(name: str, x: Any, stride: int) -> Any:
            x = f.conv2d(x, w[name], None, stride=stride, padding=layers[name][-1] // 2)
            return batch_norm(f, w, f"{name}.norm", x, trains)

        x = f.max_pool2d(f.relu(layer("stem", f.images(x), 2)), 3, 2, 1)
        for i, (before, after) in enumerate(blocks):
            shortcut = x if before == after else layer(f"shortcut{i}", x, 2)
            x = f.relu(layer(f"second{i}", f.relu(layer(f"first{i}", x, after // before)), 1) + shortcut)
        return f.linear(f.image_means(x), *both(w, "out"))

    def points(shrinking: int) -> int:
        return math.ceil(height / shrinking) * math.ceil(width / shrinking)

    layers: Shapes = {"stem": (64, 3, 7, 7)}
    for i, (before, after) in enumerate(blocks):
        layers |= {f"first{i}": (after, before, 3, 3), f"second{i}": (after, after, 3, 3)}
        layers |= {} if before == after else {f"shortcut{i}": (after, before, 1, 1)}
    stem, *later = (math.prod(s) * points(2 if n == "stem" else s[0] // 16) for n, s in layers.items())
    flops = 2 * images * ((1 + trains) * stem + (1 + 2 * trains) * (sum(later) + 512_000))
    norms = {f"{name}.norm": shape[:1] for name, shape in layers.items()}

    rng = np.random.default_rng(0)
    weights = initial(rng, layers | norms | {"out": (1000, 512)}, gain=math.sqrt(3))
    for name in layers:
        del weights[f"{name}.bias"]
    shape = images, 3, height, width
    batches = [
        (rng.standard_normal(shape, np.float32), rng.integers(0, 1000, images)) for _ in range(BATCHES)
    ]
    return Workload(forward, weights, batches, flops, classified if trains else None, statistics_of(norms))


def lstm(steps: int, sequences: int, inputs: int, width: int) -> Workload:
    """One layer that labels each step."""
    classes = 64

    def forward(f: Any, w: Weights, x: Any) -> Any:
        states = f.lstm(x, w["input"], w["hidden"], w["input.bias"], w["hidden.bias"])
        return f.linear(states.reshape(-1, width), *both(w, "out"))

    rng = np.random.default_rng(0)
    layers: Shapes = {"input": (4 * width, inputs), "hidden": (4 * width, width), "out": (classes, width)}
    batches = [
        (
            rng.standard_normal((steps, sequences, inputs), np.float32),
            rng.integers(0, classes, steps * sequences),
        )
        for _ in range(BATCHES)
    ]
    flops = 2 * steps * sequences * width * (2 * 4 * inputs + 3 * 4 * width + 3 * classes)
    return Workload(forward, initial(rng, layers), batches, flops)


def burgers(points: int, width: int) -> Workload:
    """A network u(x, t) that learns Burgers' equation from its own first and second derivatives."""

    def forward(f: Any, w: Weights, x: Any) -> Any:
        def u(x: Any) -> Any:
            for i in "012":
                x = f.tanh(f.linear(x, *both(w, i)))
            return f.linear(x, *both(w, "out"))[:, 0]

        value, slopes, curvatures = f.derivatives(u, x)
        return slopes[:, 1] + value * slopes[:, 0] - 0.05 * curvatures[:, 0]

    rng = np.random.default_rng(0)
    layers: Shapes = {"0": (width, 2), "1": (width, width), "2": (width, width), "out": (1, width)}
    batches = [
        (x, np.sin(np.pi * x[:, 0])) for x in rng.uniform(-1, 1, (BATCHES, points, 2)).astype(np.float32)
    ]
    # Each derivative doubles the products, and the weights' gradient trebles them.
    flops = 2 * 12 * points * sum(map(math.prod, layers.values()))
    return Workload(
        forward, initial(rng, layers, 2), batches, flops, lambda f, u, y: ((u - y) * (u - y)).mean()
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "cnn": cnn,
    "gpt": gpt,
    "resnet": functools.partial(resnet, True, 8, 224, 224),
    "resnet-odd": functools.partial(resnet, True, 5, 161, 183),
    "resnet-infer": functools.partial(resnet, False, 1, 224, 224),
    "resnet-infer-odd": functools.partial(resnet, False, 7, 161, 183),
    "bert": functools.partial(bert, 1, 128),
    "bert-odd": functools.partial(bert, 3, 77),
    "lstm": functools.partial(lstm, 64, 32, 128, 256),
    "lstm-odd": functools.partial(lstm, 37, 13, 75, 199),
    "burgers": functools.partial(burgers, 2048, 64),
    "burgers-odd": functools.partial(burgers, 997, 50),
}
