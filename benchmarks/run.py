"""Runs the benchmarks and prints their table. docs/performance.md gives the method."""

import argparse
import csv
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np

import analysis
import compiling
import diagnosis
import footprint
import glassine as gs
import growth
import model_rows
import ranks
import recording
import tile
from mlp import BATCH, CONTENDERS, SIZES
from workers import ROOT, THREAD_COUNTS, Row, Worker, held_to, verdict

COMMAND = str(ROOT / ".venv/bin/glassine")
# Many short ones, so that a noisy machine's slow spells fall on all contenders alike.
ROUNDS = 21
SPAN_ROUNDS = 11  # Each writes some 50 MB of events.
AVX2_ONLY = {
    "GLASSINE_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "DNNL_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def mlp_label(threads: int) -> str:
    return model_rows.label("mlp", threads)


def mlp_rows(threads: int) -> Iterator[Row]:
    with ExitStack() as stack:
        workers = {name: Worker(name, threads, stack) for name in (*CONTENDERS, "limit")}
        for name in workers.keys() - {"limit"}:
            steps = 3 if name.startswith("mindspore") else None  # Its optimizer differs a little.
            np.testing.assert_allclose(
                workers[name].report["results"][:steps],
                workers["pytorch-eager"].report["results"][:steps],
                atol=1e-4,
                err_msg=f"{name} computes other losses than PyTorch",
            )
        rounds = [{name: worker.time_round() for name, worker in workers.items()} for _ in range(ROUNDS + 1)][
            1:
        ]
    seconds = {name: statistics.median(times[name] for times in rounds) for name in workers}

    # Three products a layer, but the first layer's input needs no gradient.
    flops = 2 * BATCH * (3 * sum(a * b for a, b in itertools.pairwise(SIZES)) - SIZES[0] * SIZES[1])
    rate = 2 * 1024**3 / seconds.pop("limit")
    fastest_peer = min(value for name, value in seconds.items() if not name.startswith("glassine"))
    leads = {name: fastest_peer / seconds[name] for name in ("glassine-jit", "glassine-trace")}
    eager_lead = seconds["pytorch-eager"] / seconds["glassine-eager"]
    notes = {
        name: f"{lead:.2f} x the fastest peer; {verdict(lead >= 2, '2 x')}" for name, lead in leads.items()
    }
    notes["glassine-eager"] = f"{eager_lead:.2f} x PyTorch eager; {verdict(eager_lead >= 1, '1 x')}"
    label = mlp_label(threads)
    for name, value in seconds.items():
        note = notes.get(name, f"version {workers[name].report['version']}")
        yield label, name, f"{value * 1e3:.3f} ms", f"{flops / rate / value:.0%} of the limit; {note}"
    yield label, "limit", f"{flops / rate * 1e3:.3f} ms", f"its products at {rate / 1e9:.0f} GFLOP/s"


def mlp() -> Iterator[Row]:
    for threads in THREAD_COUNTS:
        yield from mlp_rows(threads)


def coverage() -> Iterator[Row]:
    """How much of a recorded, compiled step of `mlp` the kernel table accounts for."""
    for threads in THREAD_COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            job = [
                COMMAND,
                "record",
                "-o",
                folder,
                "--",
                sys.executable,
                str(ROOT / "benchmarks/mlp.py"),
                "glassine-jit",
            ]
            subprocess.run(
                job, input=b"\n" * ROUNDS, capture_output=True, check=True, preexec_fn=held_to(threads)
            )
            summary = json.loads(subprocess.check_output([COMMAND, "summary", folder, "--json"]))
            with next(Path(folder).rglob("kernel_details.csv")).open(newline="") as table:
                kernel_us = sum(
                    float(row["Duration(us)"])
                    for row in csv.DictReader(table)
                    if row["Step Id"] not in ("", "0")
                )
        steps = summary["ranks"][0]["steps"][1:]  # The first one compiles.
        share = kernel_us * 1e3 / sum(step["duration_ns"] for step in steps)
        yield (
            mlp_label(threads),
            "in kernels",
            f"{share:.1%}",
            f"of {len(steps):,} recorded steps; {verdict(share >= 0.9, '90%')}",
        )


def span() -> Iterator[Row]:
    options = ["format=json", f"repetitions={SPAN_ROUNDS}", "enable_random_interleaving=true", "min_time=0.1"]
    command = [str(ROOT / "build/bin/glassine_bench_span"), *(f"--benchmark_{option}" for option in options)]
    results = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["benchmarks"]
    nanoseconds = {
        result["run_name"].split("/")[0]: result["real_time"]
        for result in results
        if result.get("aggregate_name") == "median"
    }
    clock, on, off = (nanoseconds[name] for name in ("two_clock_reads", "span_on", "span_off"))
    yield (
        "span",
        "recording",
        f"{on:.1f} ns",
        f"{on / clock:.2f} x two clock reads; {verdict(on <= 1.6 * clock, '1.6 x')}",
    )
    yield "span", "not recording", f"{off:.1f} ns", verdict(off <= 1, "1 ns")
    yield "span", "two clock reads", f"{clock:.1f} ns", ""


def held_to_avx2() -> Iterator[Row]:
    """The models once more, with every contender told to use no later instructions."""
    if gs.runtime.instruction_set() != "avx512":
        return
    with mock.patch.dict(os.environ, AVX2_ONLY):
        for rows in (mlp, *model_rows.TIMED.values()):
            for label, contender, figure, note in rows():
                yield f"{label}, AVX2", contender, figure, note


BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "mlp": mlp,
    **model_rows.BENCHMARKS,
    "ranks": ranks.rows,
    **compiling.BENCHMARKS,
    "tile": tile.rows,
    "footprint": footprint.rows,
    "coverage": coverage,
    "span": span,
    "recording": recording.rows,
    "analysis": analysis.rows,
    "growth": growth.rows,
    **diagnosis.BENCHMARKS,
    "avx2": held_to_avx2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS, metavar="ROW")
    names = parser.parse_args().only
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else "Unknown processor"
    print(f"{processor}, {gs.runtime.instruction_set()}; medians of alternating rounds\n")
    missed = []
    for name in names:
        for label, contender, figure, note in BENCHMARKS[name]():
            print(f"{label:<32}{contender:<20}{figure:>11}  {note}".rstrip(), flush=True)
            missed += [f"{label}, {contender}"] * note.count("MISSED")
    print("\nMissed:", "; ".join(missed) or "nothing")


if __name__ == "__main__":
    main()
