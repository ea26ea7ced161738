"""The tile kernels of the examples against the built-in ops. As a program, one thread count: tile.py"""

import functools
import json
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

import glassine as gs
from glassine import mint, ops
from workers import ROOT, THREAD_COUNTS, Row, held_to, verdict

ROUNDS = 21
ROUND_SECONDS = 0.01
TARGET = 1.5
# One that stays in the caches, and one that does not.
MATRICES = ((256, 1024), (4096, 1024))
# Heads, length and depth: those of `gpt`, and a longer sequence.
HEADS = ((32, 128, 64), (8, 1024, 64))

Contender = Callable[[], gs.Tensor]


def cases() -> Iterator[tuple[str, str, Contender, Contender]]:
    """Each with its shape, the built-in op and the kernel."""
    kernels = runpy.run_path(str(ROOT / "examples/tile_kernels.py"))

    def tiled(name: str, *inputs: gs.Tensor, **options: bool) -> Contender:
        out = mint.empty_like(inputs[0])

        def run() -> gs.Tensor:
            kernels[name](*inputs, out, **options)
            return out

        return run

    def built_in_attention(inputs: list[gs.Tensor], causal: bool) -> Contender:
        query, key, value = (x[None] for x in inputs)
        return lambda: ops.scaled_dot_product_attention(query, key, value, is_causal=causal)

    for rows, width in MATRICES:
        x, gamma = ops.randn(rows, width), ops.randn(width)
        yield "softmax", f"{rows} x {width}", functools.partial(ops.softmax, x), tiled("softmax", x)
        built_in = functools.partial(mint.nn.functional.rms_norm, x, (width,), gamma, 1e-6)
        yield "rms_norm", f"{rows} x {width}", built_in, tiled("rms_norm", x, gamma)
    for shape in HEADS:
        inputs = [ops.randn(*shape) for _ in range(3)]
        for causal in (False, True):
            label = " x ".join(map(str, shape)) + ", causal" * causal
            yield (
                "attention",
                label,
                built_in_attention(inputs, causal),
                tiled("attention", *inputs, causal=causal),
            )


def seconds_per_call(contender: Contender) -> float:
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < ROUND_SECONDS:
        contender()
        calls += 1
    return (time.perf_counter() - start) / calls


def measure() -> Iterator[tuple[str, str, float, float]]:
    gs.set_seed(0)
    for name, shape, built_in, tiled in cases():
        found = tiled().asnumpy().copy()
        np.testing.assert_allclose(found, built_in().reshape(found.shape).asnumpy(), 1e-4, 1e-5, err_msg=name)
        rounds = [(seconds_per_call(built_in), seconds_per_call(tiled)) for _ in range(ROUNDS + 1)][1:]
        yield name, shape, statistics.median(r[0] for r in rounds), statistics.median(r[1] for r in rounds)


def rows() -> Iterator[Row]:
    for threads in THREAD_COUNTS:
        report = subprocess.check_output([sys.executable, __file__], preexec_fn=held_to(threads))
        for name, shape, built_in, tiled in json.loads(report):
            ratio = tiled / built_in
            note = f"{shape}; {ratio:.2f} x the built-in op's {built_in * 1e3:.3f} ms"
            yield (
                f"tile, {threads} thr.",
                name,
                f"{tiled * 1e3:.3f} ms",
                f"{note}; {verdict(ratio <= TARGET, f'{TARGET} x')}",
            )


if __name__ == "__main__":
    print(json.dumps(list(measure())))
