"""Functions to export with dynamic sizes. The shapes of their inputs have names for those."""

import numpy as np

import glassine as gs
from glassine import mint, nn, ops
from glassine.mint.nn import functional as F

gs.manual_seed(0)
TABLE = gs.Parameter(ops.randn(48, 6), "table")
IMAGE, SEQUENCE = ("b", 4, "h", "w"), ("b", "t", 6)


def written(x):
    y = mint.zeros_like(x)
    y[:, 1:] = x[:, :-1]
    y[:, ::2, 1] += 1
    return y


def padded_to_windows(x):
    return F.pad(x, (0, 0, 0, -x.shape[1] % 4)).reshape(len(x), -1, 4, 6).amax(2)


def trained_statistics(cell):
    cell.set_train()(ops.randn(5, 4, 6, 6) * 3 + 1)
    return cell.set_train(False)


CONVOLUTION, SAME = nn.Conv2d(4, 4, 3, pad_mode="pad", padding=1), nn.Conv2d(4, 6, 3, 2, has_bias=True)
NORM, GROUPS = trained_statistics(nn.BatchNorm2d(4)), nn.GroupNorm(2, 4)
UP, SLOPES = mint.nn.ConvTranspose2d(4, 2, 3, 2, 1, 1), nn.PReLU(4)
HALVE = nn.Conv2d(4, 4, 3, 2, "pad", 1)
ENCODER = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)

# The function, the shapes, and the operators that its file must have and must not.
CASES = {
    "flatten": (lambda x: x.reshape(len(x), -1), [IMAGE], "Reshape -Shape"),
    "merged axes": (lambda x: x.reshape(-1, 6).relu().reshape(x.shape), [SEQUENCE], ""),
    "slices": (lambda x: (x[:, 1:], x[:, -1], x[:, :-1:2], x.flip(1), x[:, :4]), [SEQUENCE], "-Shape"),
    "last few": (lambda x: x[:, -20:] * 2, [SEQUENCE], "-Shape"),
    "halves": (lambda x: x[:, : x.shape[1] // 2].sum(1) - x[:, x.shape[1] // 2 :].sum(1), [SEQUENCE], ""),
    "positions": (lambda x: x + TABLE[: x.shape[1]], [SEQUENCE], ""),
    "scaled by size": (lambda x: (x / x.shape[1] ** 0.5, x * (1 / len(x)), x + x.numel()), [SEQUENCE], ""),
    "variance": (lambda x: mint.var(x, 1), [SEQUENCE], ""),
    "sizes returned": (lambda x: (x.shape[1], gs.Tensor(x.shape)), [SEQUENCE], ""),
    "capped": (lambda x: (mint.topk(x, min(10, x.shape[1]), 1)[0], x * max(len(x), 4)), [SEQUENCE], "Min"),
    "softplus slope": (gs.grad(lambda x: ops.softplus(x).sum()), [SEQUENCE], ""),
    "mask": (lambda x: (x @ x.swapaxes(1, 2)).tril().softmax(-1), [SEQUENCE], ""),
    "two lengths": (lambda x, y: ops.cat([x, y], 1) + mint.arange(x.shape[1] + y.shape[1])[:, None],
                    [SEQUENCE, ("b", "u", 6)], ""),
    "written": (written, [SEQUENCE], ""),
    "padded to windows": (padded_to_windows, [SEQUENCE], "Pad"),
    "reflected": (lambda x: F.pad(x, (1, 2, 2, 1), "reflect"), [IMAGE], ""),
    "tiled": (lambda x: x[:, :1].tile((1, x.shape[1], 2)), [SEQUENCE], ""),
    "sorted": (lambda x: (*mint.sort(x, dim=1), x.argmax(1), x.cumsum(1)), [SEQUENCE], "TopK"),
    "loss": (lambda x: ops.cross_entropy(x.reshape(-1, 6), x.argmin(2).reshape(-1)), [SEQUENCE], ""),
    "gradient": (gs.grad(lambda x: CONVOLUTION(x).tanh().sum()), [IMAGE], "ConvTranspose"),
    "block": (lambda x: F.relu6(NORM(CONVOLUTION(x))) + F.leaky_relu(x), [IMAGE],
              "Conv BatchNormalization Clip LeakyRelu -Transpose -Where"),
    "same padding": (SAME, [IMAGE], "Conv -Transpose -Pad"),
    "down to one": (lambda x: NORM(HALVE(NORM(HALVE(NORM(HALVE(x))).relu()) + 1)), [IMAGE], "-Transpose"),
    "slopes": (lambda x: SLOPES(CONVOLUTION(x)).mean((2, 3)), [IMAGE], "-Transpose"),
    "groups": (lambda x: GROUPS(CONVOLUTION(x)), [IMAGE], ""),
    "upward": (lambda x: ops.cat([UP(x), UP(x * 2)], 1), [IMAGE], "ConvTranspose -Transpose"),
    "max pool": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), [IMAGE], "MaxPool -Transpose"),
    "same pool": (nn.MaxPool2d(3, 2, "same"), [IMAGE], "MaxPool"),
    "pool indices": (lambda x: F.max_pool2d(x, 2, return_indices=True), [("b", 4, 6, 6)], ""),
    "average": (lambda x: F.avg_pool2d(CONVOLUTION(x), 3, 2, 1), [IMAGE], "AveragePool -Gather -Transpose"),
    "inner average": (lambda x: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), [IMAGE], "AveragePool"),
    "adaptive": (lambda x: F.adaptive_avg_pool2d(x, (3, 4)), [("b", 4, 7, 9)], ""),
    "nearest": (lambda x: F.interpolate(CONVOLUTION(x), scale_factor=2.0), [IMAGE], "Resize -Transpose"),
    "pyramid": (lambda x: x + F.interpolate(HALVE(x), x.shape[2:]), [IMAGE], "-Transpose"),
    "bilinear": (lambda x: F.interpolate(x, (9, 5), mode="bilinear"), [IMAGE], "Resize"),
    "bicubic": (lambda x: F.interpolate(x, (9, 5), mode="bicubic", align_corners=True), [IMAGE], "Resize"),
    "encoder": (ENCODER, [SEQUENCE], "LayerNormalization Softmax"),
    "encoder's gradient": (gs.grad(lambda x: ENCODER(x).sin().sum()), [SEQUENCE], ""),
    "lstm": (nn.LSTM(6, 3, batch_first=True, bidirectional=True), [("b", 3, 6)], "Gemm"),
}  # fmt: skip

# Neither is among the sizes that the exporter tries.
SIZES = [{"b": 6, "t": 11, "u": 9, "h": 10, "w": 19}, {"b": 1, "t": 38, "u": 1, "h": 17, "w": 12}]


def inputs_at(shapes, sizes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=[sizes.get(n, n) for n in shape]).astype(np.float32) for shape in shapes]


def flat(results):
    if isinstance(results, tuple | list):
        return [array for result in results for array in flat(result)]
    return [gs.Tensor(results).asnumpy()]


def export_case(name, path):
    function, shapes, _ = CASES[name]
    named = {
        i: {axis: n for axis, n in enumerate(shape) if isinstance(n, str)} for i, shape in enumerate(shapes)
    }
    examples = inputs_at(shapes, {"b": 2, "t": 8, "u": 5, "h": 8, "w": 8})
    gs.export(function, *map(gs.Tensor, examples), file_name=path, dynamic_axes=named)


def check_case(name, run):
    """`run` takes arrays, and gives a list of them."""
    function, shapes, _ = CASES[name]
    for sizes in SIZES:
        inputs = inputs_at(shapes, sizes)
        for found, expected in zip(run(*inputs), flat(function(*map(gs.Tensor, inputs))), strict=True):
            np.testing.assert_allclose(found, expected, 1e-4, 2e-5, strict=True)
