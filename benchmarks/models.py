"""One contender of the `cnn`, `gpt` or `decode` row, as a process that `run.py` drives.

Usage: models.py ROW CONTENDER. It prints its version and first results as JSON. For each line it then reads,
it prints a round's time per step.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

CHECKED_STEPS = 5
ROUND_SECONDS = 0.2
THREADS = len(os.sched_getaffinity(0))
GPT2 = "openai-community/gpt2"
PROMPT, NEW_TOKENS = list(range(1000, 1032)), 64
WIDTH, HEADS, BLOCKS, VOCABULARY, SEQUENCES, LENGTH = 256, 4, 4, 256, 8, 128
STREAMED_SHAPE = 80_004, 1536  # About as many floats as GPT-2 has.

Weights = dict[str, Any]
# The version, and a function that takes a step and returns what is checked.
Contender = tuple[str, Callable[[], Any]]


def workload(row: str) -> tuple[Weights, list[tuple[Any, Any]]]:
    """The first weights and the batches, the same for every contender."""
    rng = np.random.default_rng(0)
    layers: dict[str, tuple[int, ...]]
    if row == "cnn":
        layers = {
            "conv1": (32, 1, 3, 3),
            "norm1": (32,),
            "conv2": (64, 32, 3, 3),
            "norm2": (64,),
            "out": (10, 3136),
        }
        batches = [(rng.random((64, 1, 28, 28), np.float32), rng.integers(0, 10, 64)) for _ in range(4)]
        weights = {}
    else:
        block = {
            "norm1": (WIDTH,),
            "qkv": (3 * WIDTH, WIDTH),
            "mix": (WIDTH, WIDTH),
            "norm2": (WIDTH,),
            "up": (4 * WIDTH, WIDTH),
            "down": (WIDTH, 4 * WIDTH),
        }
        layers = {f"{name}{i}": shape for i in range(BLOCKS) for name, shape in block.items()} | {
            "norm": (WIDTH,),
            "out": (VOCABULARY, WIDTH),
        }
        batches = [
            (tokens[:, :-1].copy(), tokens[:, 1:].ravel())
            for tokens in rng.integers(0, VOCABULARY, (4, SEQUENCES, LENGTH + 1))
        ]
        weights = {
            "tokens": rng.normal(0, 0.02, (VOCABULARY, WIDTH)),
            "positions": rng.normal(0, 0.02, (LENGTH, WIDTH)),
        }
    for name, shape in layers.items():
        weights[name] = (
            np.ones(shape) if len(shape) == 1 else rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[1:]))
        )
        weights[f"{name}.bias"] = np.zeros(shape[0])
    return {name: values.astype(np.float32) for name, values in weights.items()}, batches


def flops(row: str) -> int:
    """Of a step's products: three for each one of the forward pass, but the images need no gradient."""
    if row == "cnn":
        return 2 * 64 * (2 * 28 * 28 * 32 * 9 + 3 * 14 * 14 * 64 * 32 * 9 + 3 * 3136 * 10)
    return 6 * SEQUENCES * LENGTH * (BLOCKS * (12 * WIDTH + 2 * LENGTH) * WIDTH + VOCABULARY * WIDTH)


def logits_of(row: str, f: Any, w: Weights, statistics: Weights, x: Any) -> Any:
    """`f` has the functions of torch.nn.functional."""

    def both(name: str) -> tuple[Any, Any]:
        return w[name], w[f"{name}.bias"]

    if row == "cnn":
        for i in "12":
            x = f.conv2d(x, *both(f"conv{i}"), padding=1)
            x = f.max_pool2d(f.relu(f.batch_norm(x, *statistics[i], *both(f"norm{i}"), training=True)), 2)
        return f.linear(x.reshape(len(x), -1), *both("out"))
    sequences, length = x.shape
    x = f.embedding(x, w["tokens"]) + w["positions"][:length]
    for i in map(str, range(BLOCKS)):
        qkv = f.linear(f.layer_norm(x, (WIDTH,), *both(f"norm1{i}")), *both(f"qkv{i}"))
        heads = (
            qkv[..., j * WIDTH : (j + 1) * WIDTH].reshape(sequences, length, HEADS, -1).swapaxes(1, 2)
            for j in range(3)
        )
        x = x + f.linear(
            f.scaled_dot_product_attention(*heads, is_causal=True).swapaxes(1, 2).reshape(x.shape),
            *both(f"mix{i}"),
        )
        x = x + f.linear(
            f.gelu(
                f.linear(f.layer_norm(x, (WIDTH,), *both(f"norm2{i}")), *both(f"up{i}")), approximate="tanh"
            ),
            *both(f"down{i}"),
        )
    return f.linear(f.layer_norm(x, (WIDTH,), *both("norm")), *both("out")).reshape(-1, VOCABULARY)


def new_statistics(package: Any) -> Weights:
    return {name: (package.zeros(size), package.ones(size)) for name, size in (("1", 32), ("2", 64))}


def cycling(
    step: Callable[..., Any], batches: list[tuple[Any, Any]], convert: Callable[[Any], Any]
) -> Callable[[], Any]:
    converted = itertools.cycle([tuple(map(convert, batch)) for batch in batches])
    return lambda: float(step(*next(converted)))


def glassine_step(row: str, variant: str = "") -> Callable[[Any, Any], Any]:
    """A training step of a new model, not yet compiled."""
    import glassine as gs
    from glassine import mint

    values, _ = workload(row)
    weights, statistics = (
        {name: gs.Parameter(value, name) for name, value in values.items()},
        new_statistics(mint),
    )
    optimizer = mint.optim.AdamW(weights.values())

    def loss_fn(x: Any, y: Any) -> Any:
        return gs.ops.cross_entropy(logits_of(row, mint.nn.functional, weights, statistics, x), y)

    grad_fn = gs.value_and_grad(
        gs.amp.auto_mixed_precision(loss_fn, "auto", gs.bfloat16) if variant == "bf16" else loss_fn,
        None,
        optimizer.parameters,
    )

    reducer = gs.nn.DistributedGradReducer(optimizer.parameters, mean=True) if variant == "ranks" else None

    def step(x: Any, y: Any) -> Any:
        loss, grads = grad_fn(x, y)
        optimizer(grads if reducer is None else reducer(grads))
        return loss

    return step


def glassine(row: str, variant: str) -> Contender:
    import glassine as gs

    gs.runtime.set_num_threads(THREADS)
    if row == "decode":
        sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
        import gpt2

        model = gpt2.load(GPT2)
        return gs.__version__, lambda: list(model.generate(PROMPT, NEW_TOKENS))
    step = glassine_step(row, variant)
    return gs.__version__, cycling(step if variant == "eager" else gs.jit(step), workload(row)[1], gs.Tensor)


def pytorch(row: str, variant: str) -> Contender:
    import torch

    torch.set_num_threads(THREADS)
    if row == "decode":
        import transformers

        model = transformers.GPT2LMHeadModel.from_pretrained(GPT2).eval()
        options = {
            "max_new_tokens": NEW_TOKENS,
            "min_new_tokens": NEW_TOKENS,
            "do_sample": False,
            "pad_token_id": 0,
        }
        return torch.__version__, lambda: model.generate(torch.tensor([PROMPT]), **options)[
            0, len(PROMPT) :
        ].tolist()

    def convert(array: Any) -> Any:
        return (
            torch.tensor(array).to(memory_format=torch.channels_last)
            if array.ndim == 4
            else torch.tensor(array)
        )

    values, batches = workload(row)
    weights, statistics = (
        {name: convert(value).requires_grad_() for name, value in values.items()},
        new_statistics(torch),
    )
    optimizer = torch.optim.AdamW(weights.values(), fused=True)

    def forward(x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(
            logits_of(row, torch.nn.functional, weights, statistics, x), y
        )

    loss_fn = torch.compile(forward) if variant == "compile" else forward

    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_fn(x, y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return torch.__version__, cycling(step, batches, convert)


def jax(row: str, variant: str) -> Contender:
    import jax
    import jax.numpy as jnp

    from mlp import jax_adamw

    def cnn(w: Weights, x: Any) -> Any:
        x = x.transpose(0, 2, 3, 1)
        for i in "12":
            x = (
                jax.lax.conv_general_dilated(
                    x, w[f"conv{i}"], (1, 1), "SAME", dimension_numbers=("NHWC", "OIHW", "NHWC")
                )
                + w[f"conv{i}.bias"]
            )
            x = jax.nn.relu(jax.nn.standardize(x, (0, 1, 2)) * w[f"norm{i}"] + w[f"norm{i}.bias"])
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return x.transpose(0, 3, 1, 2).reshape(len(x), -1) @ w["out"].T + w["out.bias"]

    class Functions:
        embedding = staticmethod(lambda indices, table: table[indices])
        linear = staticmethod(lambda x, weight, bias: x @ weight.T + bias)
        layer_norm = staticmethod(lambda x, shape, weight, bias: jax.nn.standardize(x) * weight + bias)
        gelu = staticmethod(lambda x, approximate: jax.nn.gelu(x))
        scaled_dot_product_attention = staticmethod(
            lambda *heads, is_causal: jax.nn.dot_product_attention(
                *(x.swapaxes(1, 2) for x in heads), is_causal=is_causal
            ).swapaxes(1, 2)
        )

    values, batches = workload(row)

    def loss_fn(weights: Any, x: Any, y: Any) -> Any:
        w = dict(zip(values, weights, strict=True))
        logits = cnn(w, x) if row == "cnn" else logits_of(row, Functions, w, {}, x)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()

    return jax.__version__, cycling(jax_adamw(loss_fn, list(values.values())), batches, jnp.array)


def limit(row: str, variant: str) -> Contender:
    """No model, but a product of 1024-square matrices, or for `decode` a pass over memory, in two ways."""
    import glassine as gs

    gs.runtime.set_num_threads(THREADS)
    if row == "decode":
        table = gs.ops.ones(STREAMED_SHAPE)
        table = table.T if variant == "rows" else table.reshape(STREAMED_SHAPE[::-1])
        vector = gs.ops.ones((1, len(table)))
        return gs.__version__, lambda: float((vector @ table)[0, 0])
    matrix = gs.ops.rand(1024, 1024)
    return gs.__version__, lambda: float((matrix @ matrix)[0, 0])


def main() -> None:
    row, (family, _, variant) = sys.argv[1], sys.argv[2].partition("-")
    version, step = {"glassine": glassine, "pytorch": pytorch, "jax": jax, "limit": limit}[family](
        row, variant
    )
    start = time.perf_counter()
    losses = [step()]
    first_seconds = time.perf_counter() - start
    losses += [step() for _ in range(0 if row == "decode" else CHECKED_STEPS - 1)]
    print(json.dumps({"version": version, "losses": losses, "first_seconds": first_seconds}), flush=True)
    for _ in sys.stdin:
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < ROUND_SECONDS:
            step()
            steps += 1
        print((time.perf_counter() - start) / steps, flush=True)


if __name__ == "__main__":
    main()
