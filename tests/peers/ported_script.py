"""A MindSpore script that prints its results as JSON. Its argument is the package to import as `ms`."""

import importlib
import json
import sys

import numpy as np

ms = importlib.import_module(sys.argv[1])
nn, ops, Tensor = ms.nn, ms.ops, ms.Tensor
rng = np.random.default_rng(0)


def random(*shape):
    return Tensor(rng.normal(size=shape), ms.float32)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.flatten = nn.Flatten()
        self.layers = nn.SequentialCell(
            nn.Dense(6, 8, random(8, 6), "zeros"), nn.ReLU(), nn.Dense(8, 3, random(3, 8), random(3))
        )
        self.scale = ms.Parameter(Tensor([0.5], ms.float32), name="gamma")

    def construct(self, x):
        return self.layers(self.flatten(x)) * self.scale


net = Net()
loss_fn = nn.CrossEntropyLoss()
optimizer = nn.SGD(net.trainable_params(), 0.05, momentum=0.9, dampening=0.1, weight_decay=0.01)


def forward(x, y):
    logits = net(x)
    return loss_fn(logits, y), logits


grad_fn = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)


@ms.jit
def train_step(x, y):
    (loss, _), grads = grad_fn(x, y)
    optimizer(grads)
    return loss


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return {"dtype": str(value.dtype), "shape": list(value.shape), "values": value.asnumpy().ravel().tolist()}


x, indices = random(2, 3, 4), Tensor([2, 0], ms.int32)
results = [
    [train_step(random(5, 2, 3), Tensor(rng.integers(0, 3, 5), ms.int32)) for _ in range(10)],
    ms.grad(lambda a, b: (a * ops.stop_gradient(b) + b, a * a), (0, 1))(x, x + 1),
    ms.grad(lambda a: (ops.tanh(a) * net.scale, a + 1), 0, [net.scale], has_aux=True)(x),
    [
        x.max(1),
        x.max(axis=1),
        x.argmax(-1),
        ops.sum(x, 1, True),
        ops.mean(x, (0, 2)),
        x.transpose(2, 0, 1),
        ops.flatten(x),
    ],
    [
        ops.gather(x, indices, 1),
        ops.softmax(x, 1),
        x[1, ::2, None],
        x[0, :, [1, 2]],
        x.squeeze(0),
        indices / 2,
        indices + 1.5,
        ops.arange(1, 7, 2),
    ],
]
print(json.dumps({"names": list(net.parameters_dict()), "results": plain(results)}))
