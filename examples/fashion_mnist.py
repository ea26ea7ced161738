"""Trains a 784-128-128-10 network on Fashion-MNIST. Profile it with `glassine record -- python THIS_FILE`."""

import argparse
import sys
from pathlib import Path

import glassine as gs
from glassine import mint, nn, ops

BATCH = 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="folder of the IDX files"
)
parser.add_argument("--epochs", type=int, default=5)
args = parser.parse_args()


def read(name: str) -> gs.Tensor:
    path = args.data / name
    return gs.dataset.read_idx(path if path.exists() else f"{path}.gz")


try:
    train_images, train_labels = read("train-images-idx3-ubyte"), read("train-labels-idx1-ubyte")
    test_images, test_labels = read("t10k-images-idx3-ubyte"), read("t10k-labels-idx1-ubyte")
except (OSError, ValueError) as error:
    sys.exit(f"{error}\nInstall Debian's dataset-fashion-mnist, or pass --data DIR.")

gs.manual_seed(0)
net = nn.SequentialCell(
    nn.Flatten(), nn.Dense(784, 128), nn.ReLU(), nn.Dense(128, 128), nn.ReLU(), nn.Dense(128, 10)
)
loss_fn = nn.CrossEntropyLoss()
optimizer = mint.optim.AdamW(net.trainable_params(), lr=1e-3)
grad_fn = gs.value_and_grad(lambda images, labels: loss_fn(net(images), labels), None, optimizer.parameters)


@gs.jit  # Fetching the batch, forward, backward and the update become one graph.
def train_step(rows: gs.Tensor) -> gs.Tensor:
    loss, grads = grad_fn(train_images[rows] / 255, train_labels[rows])
    optimizer(grads)
    return loss


@gs.jit
@gs.no_grad()
def test_accuracy() -> gs.Tensor:
    return ops.mean(net(test_images / 255).argmax(axis=1) == test_labels)


steps = len(train_images) // BATCH
for epoch in range(1, args.epochs + 1):
    order = ops.randperm(len(train_images))
    progress = gs.Progress(f"epoch {epoch}", steps)
    for step in range(steps):
        loss = train_step(order[step * BATCH : (step + 1) * BATCH])
        if step % 100 == 0:
            progress.set_note(f"loss {loss:.3f}")
        progress.advance()
    progress.finish()
    optimizer.lr *= 0.7
    print(f"epoch {epoch}: test accuracy {test_accuracy():.2%}", flush=True)
