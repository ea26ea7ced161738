"""What the tests of `boost` share."""

import numpy as np

import glassine as gs
from glassine import nn


def manual(*switches, **settings):
    return {"boost": {"mode": "manual", **dict.fromkeys(switches, True)}, "common": settings}


def random(*shape, seed=0):
    return gs.Tensor(np.random.default_rng(seed).normal(size=shape).astype(np.float32))


def values(tensors):
    return [np.array(tensor.tolist()) for tensor in tensors]


def names(parameters):
    return [parameter.name for parameter in parameters]


def conv_norm(inputs, outputs, size=1, **settings):
    return [nn.Conv2d(inputs, outputs, size, **settings), nn.BatchNorm2d(outputs)]


class Block(nn.Cell):
    """Joins a branch and a shortcut."""

    def __init__(self, *branch, shortcut=(), join=lambda a, b: a + b):
        super().__init__()
        self.branch, self.shortcut = nn.SequentialCell(*branch), nn.SequentialCell(*shortcut)
        self.join = join

    def construct(self, x):
        return self.join(self.branch(x), self.shortcut(x))


def bottleneck(channels=16, activation=nn.ReLU, **more):
    """Its normalisations are branch.1, branch.4 and branch.7."""
    return Block(
        *(*conv_norm(channels, 16), activation()),
        *(*conv_norm(16, 16, 3), activation()),
        *conv_norm(16, 16),
        **more,
    )


def residual_net():
    """Takes [batch, 16, 2, 2]."""
    gs.set_seed(0)
    return nn.SequentialCell(bottleneck(), nn.ReLU(), nn.Flatten(), nn.Dense(64, 3))
