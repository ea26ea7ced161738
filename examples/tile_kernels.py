"""Softmax, RMS norm and attention as tile kernels, checked against NumPy."""

# mypy: disable-error-code="valid-type"

from typing import Any

import numpy as np

import glassine as gs
from glassine import tile
from glassine.tile import DT_FP32, DYNAMIC, STATIC, Tensor

ROWS = 8
QUERIES, KEYS = 64, 512


@tile.jit
def softmax(x: Tensor([DYNAMIC, STATIC], DT_FP32), out: Tensor([DYNAMIC, STATIC], DT_FP32)) -> None:
    """With whole tensors, which the tile shape cuts into rows that stay in the cache."""
    tile.set_vec_tile_shapes(ROWS, x.shape[1])
    powers = tile.exp(x - tile.amax(x, -1, keepdim=True))
    out.move(powers * (1 / tile.sum(powers, -1, keepdim=True)))


@softmax.gradient
def softmax_gradient(x: gs.Tensor, out: gs.Tensor, out_grad: gs.Tensor) -> gs.Tensor:
    return out * (out_grad - (out * out_grad).sum(-1, keepdims=True))


@tile.jit
def rms_norm(
    x: Tensor([DYNAMIC, STATIC], DT_FP32),
    gamma: Tensor([STATIC], DT_FP32),
    out: Tensor([DYNAMIC, STATIC], DT_FP32),
    epsilon: float = 1e-6,
) -> None:
    """With a loop over windows, of which the last may be ragged."""
    count, width = x.shape
    for first in tile.loop(0, count, 4 * ROWS):
        rows = tile.view(x, [4 * ROWS, width], [first, 0], valid_shape=[count - first, width])
        mean_square = tile.sum(rows * rows, -1, keepdim=True) / width
        tile.assemble(rows * tile.rsqrt(mean_square + epsilon) * gamma, [first, 0], out)


@tile.jit
def attention(
    query: Tensor([DYNAMIC, DYNAMIC, STATIC], DT_FP32),
    key: Tensor([DYNAMIC, DYNAMIC, STATIC], DT_FP32),
    value: Tensor([DYNAMIC, DYNAMIC, STATIC], DT_FP32),
    out: Tensor([DYNAMIC, DYNAMIC, STATIC], DT_FP32),
    causal: bool = False,
) -> None:
    """Of [heads, length, depth], with a running softmax, so that only a tile of the scores is ever stored."""
    heads, length, depth = query.shape
    tile.set_cube_tile_shapes([QUERIES, QUERIES], [KEYS, KEYS], [KEYS, KEYS])
    for head in tile.loop(heads):
        for row in tile.loop(0, length, QUERIES):
            q = tile.view(query[head], [QUERIES, depth], [row, 0], valid_shape=[length - row, depth])
            q = q * depth**-0.5
            largest, total = tile.tensor([QUERIES, 1], DT_FP32), tile.tensor([QUERIES, 1], DT_FP32)
            result = tile.tensor([QUERIES, value.shape[2]], DT_FP32)
            seen = tile.min(row + QUERIES, key.shape[1]) if causal else key.shape[1]
            for column in tile.loop(0, seen, KEYS):
                end = tile.min(column + KEYS, seen)
                scores = tile.matmul(q, key[head, column:end], b_trans=True)
                if causal:
                    visible = tile.arange(column, end) <= tile.unsqueeze(tile.arange(row, row + QUERIES), 1)
                    scores = tile.where(visible, scores, -np.inf)
                shift = tile.amax(scores, -1, keepdim=True)
                if not tile.is_loop_begin(column):
                    shift = tile.maximum(shift, largest)
                weights = tile.exp(scores - shift)
                weight, part = tile.sum(weights, -1, keepdim=True), weights @ value[head, column:end]
                if not tile.is_loop_begin(column):
                    fading = tile.exp(largest - shift)
                    weight, part = weight + total * fading, part + result * fading
                if tile.is_loop_end(column):
                    out[head, row:] = part / weight
                else:
                    largest[:], total[:], result[:] = shift, weight, part


def numpy_softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_rms_norm(x: Any, gamma: Any) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gamma


def numpy_attention(query: Any, key: Any, value: Any, causal: bool = False) -> Any:
    scores = query @ key.swapaxes(1, 2) / np.sqrt(query.shape[2])
    if causal:
        scores = np.where(np.tri(query.shape[1], key.shape[1]) == 1, scores, -np.inf)
    return numpy_softmax(scores) @ value


def main() -> None:
    generator = np.random.default_rng(0)
    cases: list[tuple[Any, Any, list[tuple[int, ...]], dict[str, bool]]] = [
        (softmax, numpy_softmax, [(100, 1000)], {}),
        (rms_norm, numpy_rms_norm, [(100, 1000), (1000,)], {}),
        (attention, numpy_attention, [(3, 700, 64)] * 3, {"causal": False}),
        (attention, numpy_attention, [(3, 700, 64)] * 3, {"causal": True}),
    ]
    for kernel, reference, shapes, options in cases:
        inputs = [generator.standard_normal(shape, np.float32) for shape in shapes]
        out = np.empty_like(inputs[0])
        kernel(*inputs, out, **options)
        expected = reference(*(x.astype(np.float64) for x in inputs), **options)
        print(f"{kernel.__name__}{options or ''}: differs by at most {np.abs(out - expected).max():.1e}")


if __name__ == "__main__":
    main()
