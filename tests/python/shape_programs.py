"""Seeded programs for any sizes: views, writes, broadcasts, reductions, draws, gradients and branches."""

import random

import numpy as np

import glassine as gs
from glassine import ops

# A shape is a tuple of numbers and of these letters, which each call gives new sizes.
SHAPES = [("a", "b"), ("b", "a"), ("a", 3), ("b",), ("a", 1), (), ("a", "b", 2), (3, "b")]
UNARY = [
    ops.tanh,
    ops.neg,
    ops.clone,
    ops.relu,
    lambda x: x * 0.5 + 1,
    lambda x: x * ops.ones_like(x),
    lambda x: x.neg().neg() + ops.zeros_like(x),
    lambda x: x.tanh() - x.tanh() * 0.5,
    lambda x: x * ops.rand(x.shape, dtype=x.dtype),
    lambda x: ops.dropout(x, 0.25),
    lambda x: x / (x.numel() + 1),
    lambda x: x.sin() if x.sum() > 0.123 else x.cos(),
]
BINARY = [ops.add, ops.sub, ops.mul, ops.maximum, lambda x, y: ops.where(x > 0.1, x, y)]


def broadcast(left, right):
    rank = max(len(left), len(right))
    pairs = zip(*((1,) * (rank - len(shape)) + shape for shape in (left, right)), strict=True)
    sizes = [b if a == 1 else a if b in (a, 1) else None for a, b in pairs]
    return None if None in sizes else tuple(sizes)


class Program:
    def __init__(self, seed, length=12):
        self.rng = rng = random.Random(seed)
        self.input_shapes = rng.choices(SHAPES, k=3)
        self.shapes = list(self.input_shapes)
        self.steps = []
        kinds = (
            [self.view] * 3
            + [self.arithmetic] * 3
            + [self.write, self.along_axis, self.joined, self.gradient]
        )
        while len(self.steps) < length:
            if step := rng.choice(kinds)(*self.choose()):
                *call, shape = step
                self.steps.append(call)
                self.shapes.append(shape)
        self.kept = [len(self.shapes) - 1, *rng.sample(range(len(self.shapes)), 2)]

    def inputs(self, seed, **sizes):
        rng = np.random.default_rng(seed)
        return [np.array(rng.uniform(-1, 1, [sizes.get(n, n) for n in shape])) for shape in self.input_shapes]

    def __call__(self, *inputs):
        values = list(inputs)
        for function, arguments in self.steps:
            values.append(function(*(values[i] for i in arguments)))
        return [values[i] for i in self.kept]

    def choose(self, suits=lambda _: True):
        candidates = [i for i, shape in enumerate(self.shapes) if suits(shape)]
        i = self.rng.choice(candidates[-3:] if self.rng.random() < 0.6 else candidates)
        return i, self.shapes[i]

    def view(self, i, shape):
        rank, kind = len(shape), self.rng.randrange(6)
        if kind == 0:
            order = self.rng.sample(range(rank), rank)
            return lambda x: x.transpose(order), [i], tuple(shape[axis] for axis in order)
        if kind == 1 and rank > 1:
            merged = "*".join(sorted(map(str, shape[:2])))
            return lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), [i], (merged, *shape[2:])
        if kind == 2 and rank < 3:
            return lambda x: x[None], [i], (1, *shape)
        if kind == 3 and rank:
            key, name = self.rng.choice(
                [(np.s_[1:], "-1"), (np.s_[:-1], "-1"), (np.s_[::2], "/2"), (np.s_[::-1], "")]
            )
            return lambda x: x[..., key], [i], (*shape[:-1], f"({shape[-1]}{name})" if name else shape[-1])
        if kind == 4 and rank:
            return lambda x: x[len(x) // 2] if len(x) else x.sum(0), [i], shape[1:]
        if kind == 5 and rank:
            return lambda x: (x.reshape(-1) * 2).reshape(x.shape), [i], shape
        return None

    def arithmetic(self, i, shape):
        if self.rng.random() < 0.5:
            return self.rng.choice(UNARY), [i], shape
        j, other = self.choose(lambda other: broadcast(shape, other) is not None)
        return self.rng.choice(BINARY), [i, j], broadcast(shape, other)

    def write(self, i, shape):
        j, _ = self.choose(lambda other: broadcast(shape, other) == shape)
        write = self.rng.choice([gs.Tensor.add_, gs.Tensor.mul_, gs.Tensor.copy_])
        return lambda x, y: (write(x, y), x)[1], [i, j], shape

    def along_axis(self, i, shape):
        if not shape:
            return None
        axis, kind = self.rng.randrange(len(shape)), self.rng.randrange(5)
        if kind == 0:
            return lambda x: x.sum(axis, True), [i], (*shape[:axis], 1, *shape[axis + 1 :])
        if kind == 1:
            return lambda x: x.mean(axis) if x.size else x.sum(axis), [i], shape[:axis] + shape[axis + 1 :]
        if kind == 2:
            return (
                lambda x: x[[0, -1, 0]] if len(x) else ops.zeros((3, *x.shape[1:]), x.dtype),
                [i],
                (3, *shape[1:]),
            )
        return (
            lambda x: (ops.cumsum if kind == 3 else ops.softmax)(x, axis) if x.size else x.clone(),
            [i],
            shape,
        )

    def joined(self, i, shape):
        if not shape:
            return None
        if len(shape) == 2 and self.rng.random() < 0.6:
            return lambda x: (x @ x.T).tanh(), [i], (shape[0], shape[0])
        j, other = self.choose(lambda other: other and other[1:] == shape[1:])
        return lambda x, y: ops.cat([x, y]), [i, j], (f"({shape[0]}+{other[0]})", *shape[1:])

    def gradient(self, i, shape):
        j, _ = self.choose(lambda other: broadcast(shape, other) is not None)
        first, second = self.rng.choice(UNARY), self.rng.choice(BINARY)

        def loss(x, y):
            z = second(first(x), y)
            return (z[..., 1:] if z.ndim else z).square()

        return gs.grad(loss), [i, j], shape
