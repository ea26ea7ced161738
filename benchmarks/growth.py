"""Ten times the input, in each direction that an input can grow: time and memory must grow no faster."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from workers import Row, verdict

COMMAND = Path(sys.executable).parent / "glassine"
MOST_GROWTH = 11
Event = dict[str, Any]


def call(
    name: str, start: float, length: float, thread: int = 1, category: str = "cpu_op", **args: int
) -> Event:
    place = {"pid": 0 if category == "kernel" else 1, "tid": thread}
    return {"ph": "X", "cat": category, "name": name, **place, "ts": start, "dur": length, "args": args}


def launch(number: int, name: str = "mm", thread: int = 1) -> Iterator[Event]:
    start = 10 * number
    yield call(f"aten::{name}", start + 1, 5, thread)
    yield call("cudaLaunchKernel", start + 2, 2, thread, "cuda_runtime", correlation=number + 1)
    yield call(name, start + 4, 5, 7, "kernel", correlation=number + 1)


def training(launches: int, steps: int = 10, names: int = 20, threads: int = 1) -> Iterator[Event]:
    length = 10 * launches // steps
    yield from (call(f"ProfilerStep#{n}", n * length, length, 1, "user_annotation") for n in range(steps))
    for number in range(launches):
        yield from launch(number, f"op{number % names}", 1 + number % threads)


def nested(depth: int) -> Iterator[Event]:
    """A call in a call, each of which first launches a kernel."""
    yield call("ProfilerStep#0", 0, 20 * depth, 1, "user_annotation")
    for level in range(depth):
        yield call(
            f"f{level % 20}",
            10 * level,
            20 * depth - 20 * level + 9,
            1,
            "cpu_op" if level % 2 else "python_function",
        )
        yield from launch(level)


TRACES: dict[str, tuple[int, Callable[[int], Iterable[Event]]]] = {
    "events": (30_000, lambda count: training(count // 3)),
    "names": (10_000, lambda count: training(count, names=count)),
    "nesting": (2_000, nested),
    "steps": (5_000, lambda count: training(2 * count, steps=count)),
    "threads": (2_000, lambda count: training(5 * count, threads=count)),
}
# A chain with two uses of each value, differentiated and compiled.
GRAPH = """
import sys, time
import glassine as gs
from glassine import ops

def chain(x):
    for _ in range(int(sys.argv[1]) // 4):
        x = ops.tanh(x @ weight) * 0.5 + x
    return x.sum()

weight = ops.eye(8) * 0.01
start = time.perf_counter()
float(gs.jit(gs.grad(chain))(ops.ones((8, 8))).sum())
print(time.perf_counter() - start)
"""


def measure(*command: Any) -> tuple[float, float]:
    """The least seconds of three runs, or of those that the program prints, and its peak in MB."""
    results = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
        seconds = time.perf_counter() - start
        results.append((float(done.stdout or seconds), int(done.stderr.split()[-1]) / 1e3))
    return min(results)


def row(name: str, count: int, small: tuple[float, float], large: tuple[float, float]) -> Row:
    slower, larger = large[0] / small[0], large[1] / small[1]
    note = f"the time, {larger:.1f} x the memory: {large[0]:.2f} s, {large[1]:.0f} MB at {10 * count:,}; "
    return (
        "ten times the",
        name,
        f"{slower:.1f} x",
        note + verdict(max(slower, larger) <= MOST_GROWTH, f"{MOST_GROWTH} x"),
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trace, output = os.path.join(folder, "trace.json"), os.path.join(folder, "out")
        for name, (count, events) in TRACES.items():
            figures = []
            for size in (count, 10 * count):
                Path(trace).write_text(json.dumps({"traceEvents": list(events(size))}))
                figures.append(measure(COMMAND, "analyze", trace, "-o", output, "--type", "text,db"))
            yield row(name, count, *figures)
    count = 2_000
    yield row(
        "graph nodes",
        count,
        *(measure(sys.executable, "-c", GRAPH, str(size)) for size in (count, 10 * count)),
    )
