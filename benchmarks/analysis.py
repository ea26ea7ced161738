"""The speed, memory and growth of `glassine summary`, beside Holistic Trace Analysis.

Run as a script, in the peers' environment, it is that contender: each line of input is a trace to analyse.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from big_traces import ROOT, SEED, write_repeated
from workers import Row, verdict

COMMAND = str(ROOT / ".venv/bin/glassine")
ROUNDS = 7
SMALL_COPIES, LARGE_COPIES, HUGE_COPIES = 8, 80, 168  # 200 MB, 2 GB and over 4 GiB.


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    result: Any


def summarise(path: Path) -> Measurement:
    """The whole process. GNU time starts it, since a fork of this interpreter would count our memory too."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = ["time", "-f", "%M", "-o", usage.name, COMMAND, "summary", str(path), "--json"]
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True).stdout
        seconds = time.perf_counter() - start
        return Measurement(seconds, int(usage.read()) * 1024, json.loads(output))


def check(result: Any, copies: int) -> None:
    """The copies do not overlap, so each adds the seed's exact figures."""
    exact = json.loads(SEED.with_name("expected.json").read_text())["files"][SEED.name]["exact"]["0"]
    ((device,),) = (rank["devices"] for rank in result["ranks"])
    if (device["compute_ns"], device["communication_ns"]) != (
        copies * exact["compute_ns"],
        copies * exact["comm_ns"],
    ):
        sys.exit(f"The summary of {copies} copies is wrong: {device}")


def own_peak_bytes() -> int:
    """Not by getrusage, whose peak starts at that of the process that forked this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def serve_peer() -> None:

    from hta.trace_analysis import TraceAnalysis

    imported_bytes = own_peak_bytes()
    for line in sys.stdin:
        start = time.perf_counter()
        loaded = TraceAnalysis(
            trace_files={0: line.strip()}, trace_dir=str(Path(line).parent), include_last_profiler_step=True
        )
        compute_us = float(loaded.get_temporal_breakdown(visualize=False)["compute_time(us)"].iloc[0])
        seconds = time.perf_counter() - start
        peak_bytes = own_peak_bytes() - imported_bytes
        print(json.dumps([seconds, peak_bytes, compute_us * 1000]), flush=True)
        del loaded


def median(measurements: list[Measurement]) -> Measurement:
    return Measurement(
        statistics.median(one.seconds for one in measurements),
        max(one.peak_bytes for one in measurements),
        measurements[0].result,
    )


def take_turns(ours: list[Path], theirs: list[Path]) -> tuple[list[Measurement], list[Measurement]]:
    peer_python = ROOT / ".peers/analysers/bin/python"
    with subprocess.Popen(
        [peer_python, __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as peer:

        def ask_peer(path: Path) -> Measurement:
            print(path, file=peer.stdin, flush=True)
            for line in peer.stdout or ():
                if line.startswith("["):
                    return Measurement(*json.loads(line))
            sys.exit(f"Holistic Trace Analysis stopped; see why with: echo {path} | {peer_python} {__file__}")

        def warm(path: Path) -> Measurement:
            summarise(path)  # Virtual machines give idle pages of their cache back.
            return summarise(path)

        rounds = [[*map(warm, ours), *map(ask_peer, theirs)] for _ in range(ROUNDS)]
    medians = [median(list(column)) for column in zip(*rounds, strict=True)]
    return medians[: len(ours)], medians[len(ours) :]


def speed_rows(folder: Path) -> Iterator[Row]:
    copies = {
        "seed.json": 1,
        "small.json": SMALL_COPIES,
        "small.json.gz": SMALL_COPIES,
        "large.json": LARGE_COPIES,
    }
    seed, small, packed, large = (write_repeated(folder / name, count) for name, count in copies.items())
    os.sync()
    (plain, gzip, big), (peer_seed, peer) = take_turns([small, packed, large], [seed, small])
    for measurement, count in ((plain, SMALL_COPIES), (gzip, SMALL_COPIES), (big, LARGE_COPIES)):
        check(measurement.result, count)
    # It leaves out the kernels that were launched before the capture.
    if not 0.8 < peer.result / plain.result["ranks"][0]["devices"][0]["compute_ns"] <= 1:
        sys.exit(f"Holistic Trace Analysis computes another time: {peer.result} ns")

    seed_mb, small_mb, large_mb = (path.stat().st_size / 1e6 for path in (seed, small, large))
    limit = (
        float(subprocess.check_output([ROOT / "build/bin/glassine_bench_json_limit", small]).split()[0]) / 1e6
    )
    cores = len(os.sched_getaffinity(0))
    peer_rate = small_mb / peer.seconds
    for label, size, measurement in (("200 MB", small_mb, plain), ("2 GB", large_mb, big)):
        rate, peak = size / measurement.seconds, measurement.peak_bytes / 1e6
        lead = f"{rate / peer_rate:.0f} x the peer on 200 MB; {verdict(rate >= 50 * peer_rate, '50 x')}"
        yield (
            f"JSON, {label}",
            "glassine",
            f"{rate:.0f} MB/s",
            f"{rate / limit / cores:.0%} of the limit; {lead}",
        )
        yield (
            f"JSON, {label}",
            "glassine",
            f"{peak:.0f} MB",
            f"{peak / size:.2f} MB a MB; {verdict(peak <= 0.3 * size + 64, '0.3, plus 64 MB')}",
        )
    yield (
        "JSON, 200 MB",
        "hta",
        f"{peer_rate:.1f} MB/s",
        f"{peer.peak_bytes / 1e6 / small_mb:.1f} MB of memory a MB",
    )
    yield "JSON, 26 MB", "hta", f"{seed_mb / peer_seed.seconds:.1f} MB/s", "it is faster on small files"
    yield "JSON, 200 MB", "limit", f"{limit:.0f} MB/s", f"a core, of {cores}"
    share, growth = plain.seconds / gzip.seconds, big.seconds / plain.seconds
    yield (
        "gzip, 200 MB",
        "glassine",
        f"{small_mb / gzip.seconds:.0f} MB/s",
        f"{share:.0%} of JSON's; {verdict(share >= 0.75, '75%')}",
    )
    yield "10 x the input", "glassine", f"{growth:.1f} x", f"the time; {verdict(growth <= 11, '11 x')}"


def size_rows(folder: Path) -> Iterator[Row]:
    path = write_repeated(folder / "huge.json", HUGE_COPIES)
    huge = summarise(path)
    check(huge.result, HUGE_COPIES)
    yield (
        f"JSON, {path.stat().st_size / 1e9:.1f} GB",
        "glassine",
        f"{huge.peak_bytes / 1e6:.0f} MB",
        "opens, with exact figures",
    )


def rows() -> Iterator[Row]:
    if not SEED.exists():
        yield "analysis", "", "skipped", f"no corpus at {SEED.parents[2]}; set GLASSINE_CORPUS"
        return
    for part in (speed_rows, size_rows):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))


if __name__ == "__main__":
    serve_peer()
