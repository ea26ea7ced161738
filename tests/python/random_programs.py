"""Seeded programs of views, in-place writes and arithmetic that run on NumPy's arrays and on our tensors."""

import random

import numpy as np

from glassine import ops

SHAPES = [(4, 6), (6, 4), (2, 3, 4), (6,), (4, 1), (), (19,), (3, 19)]


def fresh(x):
    """Our results are always row-major, and that decides whether a reshape is a view."""
    return np.array(x, order="C") if isinstance(x, np.ndarray | np.generic) else x


def pick(on_arrays, on_tensors):
    return lambda x, *rest: fresh(on_arrays(x, *rest)) if isinstance(x, np.ndarray) else on_tensors(x, *rest)


UNARY = [
    pick(np.tanh, ops.tanh),
    pick(np.negative, ops.neg),
    pick(np.copy, ops.clone),
    lambda x: fresh(x * 0.5 + 1),
]
BINARY = [lambda x, y: fresh(x + y), lambda x, y: fresh(x - y), lambda x, y: fresh(x * y)]


def add_in_place(x, y):
    x += y


def multiply_in_place(x, y):
    x *= y


def overwrite(x, y):
    x[...] = y.copy() if isinstance(y, np.ndarray) else y


def read_value(x):
    x.sum().item()


def write_through_numpy(x):
    np.asarray(x)[...] += 1


class Program:
    """A list of (function, numbers of its arguments); each result that is not None is a new value."""

    def __init__(self, seed, length=24, differentiable=False):
        self.rng = random.Random(seed)
        self.differentiable = differentiable
        numbers = np.random.default_rng(seed)
        self.inputs = [np.array(numbers.uniform(-1, 1, shape)) for shape in self.rng.choices(SHAPES, k=3)]
        self.steps = []
        self.values = [x.copy() for x in self.inputs]
        while len(self.steps) < length:
            step = self.rng.choice(
                [self.view, self.view, self.arithmetic, self.arithmetic, self.write, self.write, self.other]
            )()
            if step:
                self.steps.append(step)
                self.apply(step, self.values)
        # The rest die inside a compiled function, so they can be fused away.
        self.kept = self.rng.sample(range(len(self.values)), 3)

    @staticmethod
    def apply(step, values):
        function, arguments = step
        result = function(*(values[i] for i in arguments))
        if result is not None:
            values.append(result)

    def __call__(self, *inputs):
        values = list(inputs)
        for step in self.steps:
            self.apply(step, values)
        return [values[i] for i in self.kept]

    def choose(self, suits=lambda _: True):
        candidates = [i for i, x in enumerate(self.values) if suits(x)]
        i = (
            self.rng.choice(candidates[-5:] if self.rng.random() < 0.5 else candidates)
            if candidates
            else None
        )
        return i, None if i is None else self.values[i]

    def view(self):
        i, x = self.choose()
        kind = self.rng.randrange(5)
        if kind == 0:
            order = self.rng.sample(range(x.ndim), x.ndim)
            return lambda v: v.transpose(order), [i]
        if kind == 1:
            rows = self.rng.choice([n for n in range(1, 7) if x.size % n == 0])
            shape = self.rng.choice([(x.size,), (rows, x.size // rows)])
            return lambda v: v.reshape(shape), [i]
        if kind == 2 and x.ndim < 3:
            return lambda v: v[None], [i]
        key = []
        for size in x.shape:
            if size and self.rng.random() < 0.25:
                key.append(self.rng.randrange(size))
            else:
                key.append(
                    slice(
                        self.rng.choice([None, None, 1]),
                        self.rng.choice([None, None, -1]),
                        self.rng.choice([1, 1, 2, -1]),
                    )
                )
        return lambda v: v[(*key, ...)], [i]

    def arithmetic(self):
        i, x = self.choose()
        if self.rng.random() < 0.4:
            return self.rng.choice(UNARY), [i]
        j, _ = self.choose(
            lambda y: all(a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))
        )
        return self.rng.choice(BINARY), [i, j]

    def write(self):
        i, x = self.choose()
        write = self.rng.choice([add_in_place, multiply_in_place, overwrite])
        if self.rng.random() < 0.2:
            return lambda v: write(v, 0.75), [i]
        j, _ = self.choose(
            lambda y: (
                y.ndim <= x.ndim
                and all(b in (a, 1) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))
            )
        )
        return write, [i, j]

    def other(self):
        i, x = self.choose()
        kind = self.rng.randrange(8)
        if kind == 0:
            return read_value, [i]
        if kind == 1 and not self.differentiable:
            return write_through_numpy, [i]
        if x.ndim == 0 or x.size == 0:
            return None
        if kind < 4:
            axis, keep = self.rng.randrange(x.ndim), self.rng.random() < 0.5
            return lambda v: fresh(v.mean(axis=axis, keepdims=keep)), [i]
        if kind < 6:
            rows = [self.rng.randrange(-len(x), len(x)) for _ in range(4)]
            return lambda v: fresh(v[rows]), [i]
        j, _ = self.choose(lambda y: y.ndim == 2 and len(y) == x.shape[-1])
        return None if j is None else (lambda a, b: fresh(a @ b), [i, j])
