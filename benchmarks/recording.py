"""What profiling costs the eager `mlp` step. As a program, one contender: recording.py CONTENDER"""

import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import mlp
from workers import THREAD_COUNTS, Row, Worker, verdict

EVERYTHING = {"record_shapes": True, "profile_memory": True, "with_stack": True}
OPTIONS: dict[str, dict[str, bool]] = {"level0": {}, "everything": EVERYTHING}
TARGETS = {"level0": 0.02, "everything": 0.10}
TABLE_STEPS = 500
# Rounds, their steps, and tables. PyTorch takes long over those, and its cost needs no fine measure.
ROUNDS = {"glassine-eager": (61, 300, 7), "pytorch-eager": (7, 100, 1)}


def measure(contender: str) -> dict[str, Any]:
    version, step, batches = mlp.CONTENDERS[contender]()
    profile: Callable[..., Any] = __import__(contender.partition("-")[0].removeprefix("py")).profiler.profile
    rounds, round_steps, tables = ROUNDS[contender]

    def train(steps: int, end_step: Callable[[], None]) -> float:
        start = time.perf_counter()
        for batch in itertools.islice(itertools.cycle(batches), steps):
            step(*batch)
            end_step()
        return time.perf_counter() - start

    def slowdown(options: dict[str, bool]) -> float:
        """Against the rounds just before and after, so that the machine's slow spells cancel."""
        before = train(round_steps, lambda: None)
        with profile(**options) as profiler:
            recorded = train(round_steps, profiler.step)
        return 2 * recorded / (before + train(round_steps, lambda: None)) - 1

    def seconds_to_table(options: dict[str, bool]) -> float:
        with profile(**options) as profiler:
            train(TABLE_STEPS, profiler.step)
            start = time.perf_counter()
        assert "relu" in profiler.key_averages().table(sort_by="cpu_time_total")
        return time.perf_counter() - start

    train(round_steps, lambda: None)
    report: dict[str, Any] = {"version": version}
    for name, options in OPTIONS.items():
        report[name] = statistics.median(slowdown(options) for _ in range(rounds))
        report[f"table {name}"] = statistics.median(seconds_to_table(options) for _ in range(tables))
    return report


def rows() -> Iterator[Row]:
    for threads in THREAD_COUNTS:
        with ExitStack() as stack:
            ours, theirs = (Worker(name, threads, stack, ("recording.py",)).report for name in ROUNDS)
        label = f"profile, {threads} thr."
        for name, target in TARGETS.items():
            outcome = verdict(ours[name] <= target, f"{target:.0%}")
            yield (
                label,
                name,
                f"{ours[name]:+.1%}",
                f"PyTorch {theirs['version']} {theirs[name]:+.0%}; {outcome}",
            )
        for name in OPTIONS:
            seconds, peers = ours[f"table {name}"], theirs[f"table {name}"]
            outcome = verdict(seconds <= 0.01 * peers, "0.01")
            note = f"{seconds / peers:.4f} of PyTorch's {peers:.2f} s; {outcome}"
            yield label, f"table, {name}", f"{seconds * 1e3:.1f} ms", note


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["KINETO_LOG_LEVEL"] = "6"  # It logs every start and stop.
        print(json.dumps(measure(sys.argv[1])), flush=True)
