"""Against PyTorch and JAX, in one process with them."""

import itertools
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import glassine as gs
from glassine import mint, nn, ops

DATA = Path("/usr/share/datasets/fashion-mnist")
SIZES = (784, 128, 128, 10)


@pytest.mark.skipif(not DATA.exists(), reason="dataset-fashion-mnist is not installed")
def test_50_steps_give_the_same_losses_eagerly_compiled_and_in_pytorch():
    images = gs.dataset.read_idx(DATA / "train-images-idx3-ubyte.gz").asnumpy()[: 50 * 64]
    labels = gs.dataset.read_idx(DATA / "train-labels-idx1-ubyte.gz").asnumpy()[: 50 * 64]
    batches = list(zip(images.reshape(50, 64, 784) / np.float32(255), labels.reshape(50, 64), strict=True))
    torch.manual_seed(0)
    layers = [torch.nn.Linear(a, b) for a, b in itertools.pairwise(SIZES)]

    def ours(wrap):
        first, second, third = (
            nn.Dense(p.in_features, p.out_features, p.weight.detach(), p.bias.detach()) for p in layers
        )
        net = nn.SequentialCell(first, nn.ReLU(), second, nn.ReLU(), third)
        optimizer = mint.optim.AdamW(net.trainable_params())
        grad_fn = gs.value_and_grad(lambda x, y: nn.CrossEntropyLoss()(net(x), y), None, optimizer.parameters)

        @wrap
        def step(x, y):
            loss, grads = grad_fn(x, y)
            optimizer(grads)
            return loss

        return [step(gs.from_numpy(x), gs.from_numpy(y)).item() for x, y in batches]

    eager, compiled = ours(lambda function: function), ours(gs.jit)
    net = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimizer = torch.optim.AdamW(net.parameters())
    expected = []
    for x, y in batches:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(torch.tensor(x)), torch.tensor(y).long())
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    assert expected[-1] < expected[0] / 2
    print(
        "largest differences:", [np.abs(np.subtract(losses, expected)).max() for losses in (eager, compiled)]
    )
    np.testing.assert_allclose(eager, expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(compiled, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.8, "nesterov": True}),
        ("AdamW", {}),
        ("AdamW", {"betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.3, "amsgrad": True, "maximize": True}),
    ],
)
def test_optimizers(name, options):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=shape) for shape in ((5, 7), (3,))]
    ours, theirs = [gs.Parameter(v) for v in values], [torch.tensor(v, requires_grad=True) for v in values]
    optimizer = (nn.SGD if name == "SGD" else mint.optim.AdamW)(ours, 0.05, **options)
    reference = getattr(torch.optim, name)(theirs, 0.05, **options)
    for step in range(12):
        # The second parameter misses some updates, the first among them.
        grads = [rng.normal(size=(5, 7)), rng.normal(size=3) if step % 3 else None]
        optimizer([None if g is None else gs.Tensor(g) for g in grads])
        for parameter, g in zip(theirs, grads, strict=True):
            parameter.grad = None if g is None else torch.tensor(g)
        reference.step()
    for mine, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.asnumpy(), expected.detach().numpy(), rtol=1e-12)


@pytest.mark.parametrize("shape", [(5,), (7, 5), (4, 5, 3)])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_with_every_option(shape, reduction):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=shape)
    classes = rng.integers(0, 5, shape[:1] + shape[2:] if len(shape) > 1 else ())
    for target, weight, smoothing in itertools.product(
        [classes, rng.random(shape)], [None, rng.random(5)], [0.0, 0.2]
    ):
        options = {
            "ignore_index": 2 if target is classes else -100,
            "reduction": reduction,
            "label_smoothing": smoothing,
        }
        theirs = torch.tensor(logits, requires_grad=True)
        expected = torch.nn.functional.cross_entropy(
            theirs, torch.tensor(target), None if weight is None else torch.tensor(weight), **options
        )
        expected.sum().backward()
        loss_fn = nn.CrossEntropyLoss(None if weight is None else gs.Tensor(weight), **options)
        loss, grad = gs.value_and_grad(loss_fn)(gs.Tensor(logits), gs.Tensor(target))
        np.testing.assert_allclose(loss.asnumpy(), expected.detach().numpy(), rtol=1e-12, strict=True)
        np.testing.assert_allclose(grad.asnumpy(), theirs.grad.numpy(), atol=1e-12)


DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def test_promotion():
    def operands(module, dtype):
        ones = (
            (lambda shape: torch.ones(shape, dtype=getattr(torch, dtype)))
            if module is torch
            else (lambda shape: ops.ones(shape, dtype))
        )
        return [ones((2,)), ones(())]

    for a, b in itertools.product(DTYPES, repeat=2):
        ours, theirs = (
            itertools.product(operands(m, a), [*operands(m, b), True, 1, 1.0]) for m in (gs, torch)
        )
        for (x, y), (u, v) in zip(ours, theirs, strict=True):
            assert str((x * y).dtype).lower() == str((u * v).dtype).removeprefix("torch."), (u, v)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_with_pytorch_shares_memory(dtype):
    theirs = torch.ones(4, 6, dtype=getattr(torch, dtype)).T[1::2]
    ours = gs.from_dlpack(theirs)
    ours[0, 1] = 0
    back = torch.from_dlpack(ours)
    assert theirs[0, 1] == 0
    assert (back.dtype, back.stride(), back.data_ptr()) == (theirs.dtype, theirs.stride(), theirs.data_ptr())


def test_dlpack_with_jax():
    # JAX has its own LLVM, and has compiled with it by now.
    theirs = jnp.arange(6.0).reshape(2, 3) * 2
    assert jnp.from_dlpack(gs.from_dlpack(theirs) + 1).tolist() == (theirs + 1).tolist()
