"""The rows of the compiler: the first step, changing sizes, repeated blocks, and what its options gain."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any
from unittest import mock

import numpy as np

import glassine as gs
import workloads
from contenders.with_glassine import step_of
from glassine import mint, nn, ops
from workers import THREAD_COUNTS, Row, Worker, verdict

ROUNDS = 7
SIZE_COUNT = 100


def first_step() -> Iterator[Row]:
    """In a new process each time. Ours is warm when an earlier process has left its kernels on disk."""
    seconds: dict[str, list[float]] = {"glassine-cold": [], "glassine-warm": [], "jax-jit": []}
    later = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, GLASSINE_CACHE_DIR=cache):
            losses = []
            for name, times in seconds.items():
                with ExitStack() as stack:
                    worker = Worker(name, THREAD_COUNTS[-1], stack, ("models.py", "gpt"))
                    report = worker.report
                    if name == "glassine-warm":
                        later.append(worker.time_round())
                times.append(report["first_seconds"])
                losses.append(report["results"])
            np.testing.assert_allclose(losses, [losses[-1]] * 3, 2e-3)
    cold, warm, jax = map(statistics.median, seconds.values())
    for name, ours, parts in (("cold cache", cold, 4), ("warm cache", warm, 20)):
        note = f"1/{jax / ours:.1f} of JAX's; {verdict(ours <= jax / parts, f'1/{parts}')}"
        yield "first step", name, f"{ours * 1e3:.0f} ms", note
    steady = statistics.median(later)
    yield "first step", "a later step", f"{steady * 1e3:.0f} ms", f"1/{jax / steady:.1f} of JAX's first"
    yield "first step", "jax-jit", f"{jax * 1e3:.0f} ms", f"version {report['version']}"


def timed(function: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def changing_sizes() -> Iterator[Row]:
    """The dynamic step is timed at its first and second call with each size, the static at its second."""
    rng = np.random.default_rng(0)
    pairs = [(sequences, length) for sequences in range(1, 17) for length in range(32, workloads.LENGTH + 1)]
    dynamic = gs.jit(step_of(workloads.gpt()))
    static = gs.jit(step_of(workloads.gpt()), jit_level="O2")
    times = []
    for number in rng.choice(len(pairs), SIZE_COUNT, replace=False):
        x, y = (gs.Tensor(rng.integers(0, workloads.VOCABULARY, pairs[number])) for _ in range(2))
        # The dynamic step goes first, so that it does not find oneDNN's primitives made.
        times.append([timed(step, x, y.reshape(-1)) for step in (dynamic, dynamic, static, static)])
    new, again, _, fixed = np.sum(times, 0)
    graphs = len(gs.explain(dynamic).graphs)
    yield "changing sizes", "graphs", str(graphs), f"for {SIZE_COUNT} sizes; {verdict(graphs <= 3, '3')}"
    for name, seconds in (("a new size", new), ("a size met before", again)):
        note = f"{seconds / fixed - 1:+.1%} against static; {verdict(seconds <= 1.15 * fixed, '15%')}"
        yield "changing sizes", name, f"{seconds / SIZE_COUNT * 1e3:.1f} ms", note
    yield "changing sizes", "static", f"{fixed / SIZE_COUNT * 1e3:.1f} ms", ""


class Block(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.CellList([nn.LayerNorm((width,)) for _ in range(2)])
        self.qkv, self.mix = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.up, self.down = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)

    def construct(self, x: gs.Tensor) -> gs.Tensor:
        heads = self.qkv(self.norms[0](x)).reshape(*x.shape[:2], 3, 4, -1).permute(2, 0, 3, 1, 4)
        mixed = mint.nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], is_causal=True)
        x = x + self.mix(mixed.swapaxes(1, 2).reshape(x.shape))
        return x + self.down(ops.gelu(self.up(self.norms[1](x))))  # type: ignore[no-any-return]


class LazyBlock(Block):
    @gs.lazy_inline
    def __init__(self, width: int) -> None:
        super().__init__(width)


def compile_seconds(kind: type[Block], count: int, positions: int) -> float:
    """Of a training step whose kernels are in memory already, so that all of it is the work on graphs."""
    net = nn.SequentialCell([kind(64) for _ in range(count)])
    optimizer = mint.optim.AdamW(net.trainable_params())
    grad_fn = gs.grad(lambda x: net(x).square().mean(), None, optimizer.parameters)
    # A thread of its own has no graphs yet.
    step = gs.jit(lambda x: optimizer(grad_fn(x)))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(step, ops.rand(2, positions, 64)).result()
    return sum(graph.compile_seconds for graph in gs.explain(step).graphs)


def repeated_blocks() -> Iterator[Row]:
    for name, kind in (("lazy_inline", LazyBlock), ("inlined", Block)):
        rounds = [[compile_seconds(kind, count, 16) for count in (4, 48)] for _ in range(ROUNDS + 1)]
        few, many = np.median(rounds[1:], 0)
        note = f"{many / few:.2f} x 4 blocks' {few * 1e3:.1f} ms"
        target = f"; {verdict(many < 2 * few, '2 x')}" if kind is LazyBlock else ""
        yield "48 blocks", name, f"{many * 1e3:.1f} ms", note + target


def compared(label: str, contenders: Mapping[str, Callable[[], Any]], rounds: int = 31) -> Iterator[Row]:
    """The first is the base."""
    calls = max(1, int(0.03 / min(timed(next(iter(contenders.values()))) for _ in range(3))))
    seconds = np.median(
        [
            [timed(lambda f=f: [f() for _ in range(calls)]) / calls for f in contenders.values()]
            for _ in range(rounds)
        ],
        0,
    )
    for name, value in zip(contenders, seconds, strict=True):
        yield label, name, f"{value * 1e3:.4g} ms", f"{value / seconds[0]:.2f} x the first"


def options() -> Iterator[Row]:
    x, y = map(gs.Tensor, workloads.gpt().batches[0])
    settings: dict[str, dict[str, Any]] = {
        "O1": {},
        "no epilogues": {"disable_passes": ["epilogue"]},
        "fusion alone": {"disable_passes": ["fold", "simplify", "cse", "layout", "epilogue"]},
        "O0": {"jit_level": "O0"},
    }
    steps = {name: gs.jit(step_of(workloads.gpt()), **own) for name, own in settings.items()}
    yield from compared("gpt", {name: functools.partial(step, x, y) for name, step in steps.items()})

    layers = nn.SequentialCell([nn.Dense(32, 32, activation="relu") for _ in range(32)])
    row = ops.rand(1, 32)
    recorded, traced = (gs.no_grad()(gs.jit(layers.__call__, capture_mode=mode)) for mode in ("ast", "trace"))

    def in_mode(
        switch: Callable[[bool], None], function: Callable[..., Any], x: gs.Tensor
    ) -> Callable[[], None]:
        def run() -> None:
            switch(True)
            for _ in range(100):
                function(x)
            switch(False)

        return run

    def stay(is_on: bool) -> None:
        """Launches as usual."""

    capture = gs.runtime.set_kernel_launch_capture
    yield from compared(
        "100 small calls",
        {
            "ast": in_mode(stay, recorded, row),
            "trace": in_mode(stay, traced, row),
            "trace, captured": in_mode(capture, traced, row),
        },
    )

    weights = [ops.rand(64, 64) for _ in range(8)]
    branches = gs.jit(lambda x: [(x @ weight).tanh() for weight in weights], capture_mode="trace")
    rows = ops.rand(96, 64)
    group = lambda is_on: gs.runtime.set_kernel_launch_group(2 if is_on else 1, 2)  # noqa: E731
    yield from compared(
        "100 x 8 branches",
        {"in turn": in_mode(stay, branches, rows), "in groups": in_mode(group, branches, rows)},
    )


BENCHMARKS = {
    "first-step": first_step,
    "sizes": changing_sizes,
    "blocks": repeated_blocks,
    "compiler": options,
}
