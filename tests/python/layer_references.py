"""The ops of layers in NumPy, by their definitions, as function(attributes, *inputs)."""

import itertools
import math

import numpy as np


def philox(counter, key):
    """Philox4x32-10 on Python integers, from the paper of Salmon and others."""
    c, k = list(counter), list(key)
    for _ in range(10):
        first, second = 0xD2511F53 * c[0], 0xCD9E8D57 * c[2]
        c = [second >> 32 ^ c[1] ^ k[0], second % 2**32, first >> 32 ^ c[3] ^ k[1], first % 2**32]
        k = [(k[0] + 0x9E3779B9) % 2**32, (k[1] + 0xBB67AE85) % 2**32]
    return c


def fractions(shape, seed, offset, half, bits):
    blocks = [philox((i, 0, int(offset), 0), (int(seed), 0)) for i in range(math.prod(shape))]
    return np.reshape(
        [((b[2 * half] << 32 | b[2 * half + 1]) >> (64 - bits)) / 2**bits for b in blocks], shape
    )


def taps_of(a, source, destination, weight):
    """Each product of a convolution, as the keys of its source, its destination and its weight."""
    groups, geometry = a[0], np.reshape(a[1 : 1 + 4 * (len(source) - 2)], (-1, 4))
    outs, ins = weight[0] // groups, weight[1]
    for point, tap in itertools.product(np.ndindex(destination[1:-1]), np.ndindex(weight[2:])):
        origin = np.array(point) * geometry[:, 0] + np.array(tap) * geometry[:, 1] - geometry[:, 2]
        if np.all((origin >= 0) & (origin < source[1:-1])):
            for group in range(groups):
                read, written = slice(group * ins, (group + 1) * ins), slice(group * outs, (group + 1) * outs)
                yield (
                    (slice(None), *origin, read),
                    (slice(None), *point, written),
                    (written, slice(None), *tap),
                )


def convolution(a, x, w, bias=0):
    y = np.zeros((len(x), *a[2 - x.ndim :], len(w)))
    for source, destination, tap in taps_of(a, x.shape, y.shape, w.shape):
        y[destination] += x[source] @ w[tap].T
    return y + bias


def convolution_transpose(a, y, w):
    x = np.zeros((len(y), *a[2 - y.ndim :], w.shape[1] * a[0]))
    for source, destination, tap in taps_of(a, x.shape, y.shape, w.shape):
        x[source] += y[destination] @ w[tap]
    return x


def convolution_weight(a, x, y):
    w = np.zeros((y.shape[-1], x.shape[-1] // a[0], *a[2 - x.ndim :]))
    for source, destination, tap in taps_of(a, x.shape, y.shape, w.shape):
        w[tap] += y[destination].T @ x[source]
    return w


def max_pool(a, x):
    taps, stride, dilation, before, counts, sizes = np.reshape(a, (-1, 6)).T
    lines = x.reshape(len(x), sizes.prod(), x.shape[-1])
    indices = np.zeros((len(x), *counts, x.shape[-1]), np.int32)
    for point in np.ndindex(*counts):
        places = [np.array(point) * stride + np.array(tap) * dilation - before for tap in np.ndindex(*taps)]
        inside = np.array([np.ravel_multi_index(p, sizes) for p in places if np.all((p >= 0) & (p < sizes))])
        indices[:, *point] = inside[lines[:, inside].argmax(1)]
    return np.take_along_axis(lines, indices.reshape(len(x), counts.prod(), x.shape[-1]), 1).reshape(
        indices.shape
    ), indices


def max_pool_backward(a, grad, indices):
    result = np.zeros((len(grad), a[5], grad.shape[-1]))
    batch, _, channel = np.indices(grad.shape)
    np.add.at(result, (batch, indices, channel), grad)
    return result


def spanned(a, x):
    return {"axis": tuple(axis for axis in range(x.ndim) if a[0] >> axis & 1), "keepdims": True}


def normalize(a, x, weight, bias, eps):
    mean = x.mean(**spanned(a, x)) if a[1] else np.zeros_like(x.sum(**spanned(a, x)))
    variance = ((x - mean) ** 2).mean(**spanned(a, x))
    return (x - mean) / np.sqrt(variance + eps) * weight + bias, mean, variance


def normalize_backward(a, x, weight, eps, grad, mean, variance):
    scale = 1 / np.sqrt(variance + eps)
    normalized, weighted = (x - mean) * scale, grad * weight
    offset = weighted.mean(**spanned(a, x)) if a[1] else 0
    by_input = (weighted - offset - normalized * (weighted * normalized).mean(**spanned(a, x))) * scale
    leading = tuple(range(x.ndim - weight.ndim))
    return by_input, (grad * normalized).sum(leading), grad.sum(leading)


def scores_of(a, query, key, mask, scale, rate, seed, offset):
    """The scores, [batch, head, query, key], and what dropout multiplies the weights by."""
    scores = np.einsum("bqhd,bkhd->bhqk", query, key) * scale + (mask if a[1] else 0)
    if a[0]:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    return scores, (fractions(scores.shape, seed, offset, 0, 24) >= rate) / (1 - rate) if a[2] else 1


def attention(a, query, key, value, *settings):
    scores, kept = scores_of(a, query, key, *settings)
    log_sum = np.logaddexp.reduce(scores, -1, keepdims=True)
    return np.einsum("bhqk,bkhd->bqhd", np.exp(scores - log_sum) * kept, value), log_sum[..., 0].swapaxes(
        1, 2
    )


def attention_backward(a, query, key, value, mask, scale, rate, seed, offset, grad, log_sum, result):
    scores, kept = scores_of(a, query, key, mask, scale, rate, seed, offset)
    weights = np.exp(scores - log_sum.swapaxes(1, 2)[..., None])
    delta = np.einsum("bqhd,bqhd->bhq", grad, result)[..., None]
    slopes = weights * (np.einsum("bqhd,bkhd->bhqk", grad, value) * kept - delta) * scale
    return (
        np.einsum("bhqk,bkhd->bqhd", slopes, key),
        np.einsum("bhqk,bqhd->bkhd", slopes, query),
        np.einsum("bhqk,bqhd->bkhd", weights * kept, grad),
    )


def quantized_product(a, x, weight):
    halves = np.stack([weight & 15, weight >> 4], -1).reshape(*weight.shape[:2], 2 * weight.shape[2])
    return x @ (halves if a[0] == 2 else weight)


def lstm(a, projected, hidden, cell, weight):
    hiddens, gates, cells, order = [hidden], [], [cell], -1 if a[0] else 1
    for from_input in projected[::order]:
        sums = np.split(from_input + hiddens[-1] @ weight.T, 4, 1)
        gate = [np.tanh(x) if i == 2 else 1 / (1 + np.exp(-x)) for i, x in enumerate(sums)]
        gates.append(np.concatenate(gate, 1))
        cells.append(gate[1] * cells[-1] + gate[0] * gate[2])
        hiddens.append(gate[3] * np.tanh(cells[-1]))
    return np.stack([*hiddens[::order], cells[-1]]), np.stack(gates[::order]), np.stack(cells[::order])


def lstm_backward(a, grad, gates, cells, weight):
    order = -1 if a[0] else 1
    grads, gates, cells = grad[:-1][::order], gates[::order], cells[::order]
    slopes, of_hidden, of_cell = [], grads[-1], grad[-1]
    for t in reversed(range(len(gates))):
        i, f, g, o = np.split(gates[t], 4, 1)
        squashed = np.tanh(cells[t + 1])
        of_cell = of_cell + of_hidden * o * (1 - squashed**2)
        parts = of_cell * g * i * (1 - i), of_cell * cells[t] * f * (1 - f), of_cell * i * (1 - g**2)
        slopes.insert(0, np.concatenate([*parts, of_hidden * squashed * o * (1 - o)], 1))
        of_hidden, of_cell = slopes[0] @ weight + grads[t], of_cell * f
    return np.stack(slopes[::order]), of_hidden, of_cell


LAYER_REFERENCES = {
    "lstm": lstm,
    "lstm_backward": lstm_backward,
    "quantized_product": quantized_product,
    "convolution": convolution,
    "convolution_transpose": convolution_transpose,
    "convolution_weight": convolution_weight,
    "max_pool": lambda a, x: max_pool(a, x)[0],
    "max_pool_with_indices": max_pool,
    "max_pool_backward": max_pool_backward,
    "normalize": normalize,
    "normalize_backward": normalize_backward,
    "attention": attention,
    "attention_backward": attention_backward,
}
