"""One contender of the `mlp` row, as a process that `run.py` drives. Usage: mlp.py CONTENDER

It prints its version and first losses as JSON. For each line it then reads, it prints a round's step time.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SIZES = (784, 128, 128, 10)
BATCH = 64
CHECKED_STEPS = 20
ROUND_SECONDS = 0.1
THREADS = len(os.sched_getaffinity(0))

_rng = np.random.default_rng(0)
WEIGHTS = [
    (_rng.uniform(-1, 1, shape) / fan_in**0.5).astype(np.float32)
    for fan_in, fan_out in itertools.pairwise(SIZES)
    for shape in ((fan_out, fan_in), (fan_out,))
]
BATCHES = [
    (_rng.random((BATCH, SIZES[0]), np.float32), _rng.integers(0, SIZES[-1], BATCH)) for _ in range(16)
]

# The version, the step, and the batches as the framework's own arrays.
Contender = tuple[str, Callable[..., Any], list[tuple[Any, Any]]]


def glassine(capture_mode: str | None) -> Contender:
    import glassine as gs
    from glassine import mint, nn

    gs.runtime.set_num_threads(THREADS)
    first, second, third = (
        nn.Dense(w.shape[1], w.shape[0], w, b) for w, b in zip(WEIGHTS[::2], WEIGHTS[1::2], strict=True)
    )
    net = nn.SequentialCell(first, nn.ReLU(), second, nn.ReLU(), third)
    loss_fn = nn.CrossEntropyLoss()
    optimizer = mint.optim.AdamW(net.trainable_params())
    grad_fn = gs.value_and_grad(lambda x, y: loss_fn(net(x), y), None, optimizer.parameters)

    def step(x: Any, y: Any) -> Any:
        loss, grads = grad_fn(x, y)
        optimizer(grads)
        return loss

    return (
        gs.__version__,
        gs.jit(step, capture_mode=capture_mode) if capture_mode else step,
        [(gs.Tensor(x), gs.Tensor(y)) for x, y in BATCHES],
    )


def pytorch(compiled: bool) -> Contender:
    import torch

    torch.set_flush_denormal(True)  # The moments of dead units decay into them.
    torch.set_num_threads(THREADS)
    first, second, third = (torch.nn.Linear(a, b) for a, b in itertools.pairwise(SIZES))
    net = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), third)
    for parameter, values in zip(net.parameters(), WEIGHTS, strict=True):
        parameter.data.copy_(torch.from_numpy(values))
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)

    def forward(x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(net(x), y)

    loss_fn = torch.compile(forward) if compiled else forward

    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_fn(x, y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return torch.__version__, step, [(torch.tensor(x), torch.tensor(y)) for x, y in BATCHES]


def jax_adamw(loss_fn: Callable[..., Any], first_weights: list[Any]) -> Callable[..., Any]:
    """A compiled training step, with donated buffers."""
    import jax
    import jax.numpy as jnp

    def update(state: Any, x: Any, y: Any) -> Any:
        weights, means, variances, count = state
        loss, grads = jax.value_and_grad(loss_fn)(weights, x, y)
        count += 1
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads, strict=True)]
        variances = [0.999 * v + 0.001 * g * g for v, g in zip(variances, grads, strict=True)]
        step_size, unbiasing = 1e-3 / (1 - 0.9**count), jax.lax.rsqrt(1 - 0.999**count)
        weights = [
            w * (1 - 1e-3 * 1e-2) - step_size * m / (jnp.sqrt(v) * unbiasing + 1e-8)
            for w, m, v in zip(weights, means, variances, strict=True)
        ]
        return (weights, means, variances, count), loss

    compiled = jax.jit(update, donate_argnums=0)
    state = (*([jnp.array(w * scale) for w in first_weights] for scale in (1, 0, 0)), jnp.zeros(()))

    def step(x: Any, y: Any) -> Any:
        nonlocal state
        state, loss = compiled(state, x, y)
        return loss

    return step


def jax_jit() -> Contender:
    import jax
    import jax.numpy as jnp

    def loss_fn(weights: Any, x: Any, y: Any) -> Any:
        w1, b1, w2, b2, w3, b3 = weights
        logits = jax.nn.relu(jax.nn.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()

    # As [in, out], which is how JAX programs keep them.
    step = jax_adamw(loss_fn, [w.T for w in WEIGHTS])
    return jax.__version__, step, [(jnp.array(x), jnp.array(y)) for x, y in BATCHES]


def mindspore_graph() -> Contender:
    import mindspore as ms
    from mindspore import nn

    from contenders import with_mindspore

    with_mindspore.start()
    first, second, third = (
        nn.Dense(w.shape[1], w.shape[0], ms.Tensor(w), ms.Tensor(b))
        for w, b in zip(WEIGHTS[::2], WEIGHTS[1::2], strict=True)
    )
    net = nn.SequentialCell(first, nn.ReLU(), second, nn.ReLU(), third)
    step = with_mindspore.training_step(nn.WithLossCell(net, nn.SoftmaxCrossEntropyWithLogits(True, "mean")))
    return ms.__version__, step, [(ms.Tensor(x), with_mindspore.convert(y)) for x, y in BATCHES]


CONTENDERS: dict[str, Callable[[], Contender]] = {
    "glassine-jit": lambda: glassine("ast"),
    "glassine-trace": lambda: glassine("trace"),
    "glassine-eager": lambda: glassine(None),
    "pytorch-eager": lambda: pytorch(compiled=False),
    "pytorch-compile": lambda: pytorch(compiled=True),
    "jax-jit": jax_jit,
    "mindspore-graph": mindspore_graph,
}


def main() -> None:
    version, step, batches = CONTENDERS[sys.argv[1]]()
    losses = [float(step(*batch)) for batch in itertools.islice(itertools.cycle(batches), CHECKED_STEPS)]
    print(json.dumps({"version": version, "results": losses}), flush=True)
    for _ in sys.stdin:
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < ROUND_SECONDS:
            for batch in batches:
                loss = step(*batch)
            float(loss)  # JAX runs ahead until a value is read.
            steps += len(batches)
        print((time.perf_counter() - start) / steps, flush=True)


if __name__ == "__main__":
    main()
