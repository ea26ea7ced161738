"""The rows of the larger models, and of a long run's memory."""

import functools
import math
import os
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from contenders import NEW_TOKENS, with_glassine
from contenders.with_limit import STREAMED_SHAPE
from workers import THREAD_COUNTS, Row, Worker, verdict
from workloads import WORKLOADS

ROUNDS = 7
CONTENDERS = ("glassine-jit", "glassine-eager", "pytorch-eager", "pytorch-compile", "jax-jit")
# `cnn` and `gpt` have targets of their own, and these contenders too.
MORE_CONTENDERS = ("glassine-bf16", "mindspore-graph")
STREAMERS = ("limit-rows", "limit-columns")
GPT2_BYTES = 4 * 123_653_376  # All but the table of positions, of which a token reads one row.


def measure(row: str, names: tuple[str, ...], threads: int) -> tuple[dict[str, float], dict[str, str]]:
    """The median seconds of a step, and the versions."""
    # Adam's first steps follow the signs of gradients, so a deep network soon magnifies its rounding.
    steps = 3 if row in ("resnet", "resnet-odd") else None
    with ExitStack() as stack:
        workers = {name: Worker(name, threads, stack, ("models.py", row)) for name in names}
        for name in (name for name in names if not name.startswith("limit")):
            found, expected = (
                np.array(workers[key].report["results"][:steps]) for key in (name, "pytorch-eager")
            )
            tolerance = 0 if row == "decode" else 0.03 if "bf16" in name else 2e-3
            # Outputs, unlike losses, may lie near zero.
            floor = tolerance / 20 * abs(expected).max() if expected.ndim > 1 else 0
            np.testing.assert_allclose(
                found, expected, tolerance, floor, err_msg=f"{name} differs from PyTorch"
            )
        rounds = [{name: worker.time_round() for name, worker in workers.items()} for _ in range(ROUNDS + 1)]
    seconds = {name: statistics.median(times[name] for times in rounds[1:]) for name in workers}
    return seconds, {name: f"version {worker.report['version']}" for name, worker in workers.items()}


def label(row: str, threads: int) -> str:
    return f"{row}, {threads} thr."


def bfloat16_note(row: str, gain: float) -> str:
    if row != "gpt":
        return f"{gain:.2f} x our float32"
    is_native = "avx512_bf16" in Path("/proc/cpuinfo").read_text() and not os.environ.get("GLASSINE_ISA")
    target = 1.5 if is_native else 1 / 1.3
    return f"{gain:.2f} x our float32; {verdict(gain >= target, f'{target:.2f} x')}"


def workload_rows(row: str) -> Iterator[Row]:
    flops, has_own_target = WORKLOADS[row]().flops, row in ("cnn", "gpt")
    # torch.compile fails on PyTorch's fused LSTM, which it would only call.
    names = [name for name in CONTENDERS if not (row.startswith("lstm") and name == "pytorch-compile")]
    names += MORE_CONTENDERS if has_own_target else ()
    for threads in THREAD_COUNTS:
        seconds, notes = measure(row, (*names, "limit"), threads)
        rate = 2 * 1024**3 / seconds.pop("limit")
        limit, ours = flops / rate, seconds["glassine-jit"]
        lead = min(value for name, value in seconds.items() if not name.startswith("glassine")) / ours
        eager_lead, wanted = seconds["pytorch-eager"] / seconds["glassine-eager"], 1.5 if row == "cnn" else 1
        notes["glassine-jit"] = f"{lead:.2f} x the fastest peer; " + (
            verdict(limit / ours >= 0.75, "75% of the limit")
            if row == "gpt"
            else verdict(lead >= wanted, f"{wanted} x")
        )
        notes["glassine-eager"] = f"{eager_lead:.2f} x PyTorch eager"
        if has_own_target:
            notes["glassine-eager"] += f"; {verdict(eager_lead >= 1, '1 x')}"
            notes["glassine-bf16"] = bfloat16_note(row, ours / seconds["glassine-bf16"])
        for name, value in seconds.items():
            # The limit is float32's.
            share = "" if "bf16" in name else f"{limit / value:.0%} of the limit; "
            yield label(row, threads), name, f"{value * 1e3:.2f} ms", share + notes[name]
        note = f"its products at {rate / 1e9:.0f} GFLOP/s, by oneDNN {notes['limit']}"
        yield label(row, threads), "limit", f"{limit * 1e3:.2f} ms", note


def decode() -> Iterator[Row]:
    """The time of a new token, with its share of the prompt's."""
    for threads in THREAD_COUNTS:
        # Ours too runs where the client of Hugging Face is installed.
        seconds, notes = measure("decode", ("glassine-jit", "pytorch-eager", *STREAMERS), threads)
        bandwidth = 4 * math.prod(STREAMED_SHAPE) / min(seconds.pop(name) for name in STREAMERS)
        limit = GPT2_BYTES / bandwidth * NEW_TOKENS
        lead = seconds["pytorch-eager"] / seconds["glassine-jit"]
        notes["glassine-jit"] = f"{lead:.2f} x PyTorch; " + verdict(
            lead > 1 and limit / seconds["glassine-jit"] >= 0.8, "80% of the limit, and ahead"
        )
        for name, value in (*seconds.items(), ("limit", limit)):
            note = (
                f"the weights at {bandwidth / 1e9:.1f} GB/s"
                if name == "limit"
                else f"{limit / value:.0%} of the limit; {notes[name]}"
            )
            yield label("decode", threads), name, f"{value / NEW_TOKENS * 1e3:.1f} ms", note


def memory() -> Iterator[Row]:
    """The resident memory of a process that trains `cnn` for ten thousand compiled steps."""
    step = with_glassine.stepper("cnn", "jit")
    megabytes = []
    for steps in (500, 9_500):
        for _ in range(steps):
            step()
        megabytes.append(int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024)
    yield (
        "memory",
        "10,000 steps",
        f"{megabytes[1]:.1f} MiB",
        f"{megabytes[0]:.1f} MiB after 500; {verdict(megabytes[1] < megabytes[0] + 1, 'flat')}",
    )


TIMED = {row: functools.partial(workload_rows, row) for row in WORKLOADS} | {"decode": decode}
BENCHMARKS = TIMED | {"memory": memory}
