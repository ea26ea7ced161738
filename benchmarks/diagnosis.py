"""How right the findings' predictions and `compare` are, and how both scale."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from analysis import COMMAND, LARGE_COPIES, summarise
from big_traces import ROOT, SEED, write_cluster, write_repeated
from workers import PEERS_PYTHON, Row, verdict

FAULTS = {
    "data_loading": "data_loading",
    "host_pause": "host_bound",
    "garbage_collection": "garbage_collection",
    "recompilation": "recompilation",
    "copies": "copies",
}
ROUNDS, PAIRS, COMPARED_STEPS = 7, 20, 100


def record(folder: Path, framework: str, fault: str, steps: int) -> Path:
    output = Path(tempfile.mkdtemp(dir=folder))
    python = PEERS_PYTHON if framework == "pytorch" else sys.executable
    job = [str(python), str(ROOT / "benchmarks/faulty_job.py"), framework, fault, str(steps)]
    # Kernels that an earlier round left on disk would take the cost out of recompiling.
    cache = {"GLASSINE_CACHE_DIR": tempfile.mkdtemp(dir=folder)} if fault == "recompilation" else {}
    subprocess.run(
        [COMMAND, "record", "-o", output, "--", *job], check=True, capture_output=True, env=os.environ | cache
    )
    return output


def step_ns(result: Any) -> float:
    """The mean, without the warm-up."""
    return float(sum(result["diagnosis"][0]["critical_path_ns"].values()))


def prediction_rows(folder: Path, framework: str) -> Iterator[Row]:
    # PyTorch stops compiling a function after eight shapes.
    steps = 8 if framework == "pytorch" else 24
    rounds = [
        {fault: summarise(record(folder, framework, fault, steps)).result for fault in ["none", *FAULTS]}
        for _ in range(ROUNDS)
    ]
    mended_ns = statistics.median(step_ns(results["none"]) for results in rounds)
    for fault, kind in FAULTS.items():
        found = [one for results in rounds for one in results[fault]["findings"] if one["kind"] == kind]
        if len(found) < ROUNDS:
            yield f"what-if, {framework}", fault, "not found", verdict(False, "15%")
            continue
        faulty_ns, predicted_ns = (
            statistics.median(one[key] for one in found) for key in ("step_ns", "predicted_step_ns")
        )
        error = predicted_ns / mended_ns - 1
        note = f"{faulty_ns / 1e6:.1f} ms, predicted {predicted_ns / 1e6:.2f}, mended {mended_ns / 1e6:.2f}"
        yield f"what-if, {framework}", fault, f"{error:+.1%}", f"{note}; {verdict(abs(error) <= 0.15, '15%')}"


def verdict_rows(folder: Path) -> Iterator[Row]:
    def compare(fault: str) -> Any:
        runs = [record(folder, "glassine", one, COMPARED_STEPS) for one in ("none", fault)]
        return json.loads(subprocess.check_output([COMMAND, "compare", *runs, "--json", "--steps", "1-"]))

    wrong = sum(compare("none")["verdict"] != "same" for _ in range(PAIRS))
    yield (
        "compare",
        "identical runs",
        f"{wrong} of {PAIRS}",
        f"are not called the same; {verdict(wrong <= 1, 'at most 1')}",
    )

    # A first pair tells how large a kernel takes a tenth of the step.
    trial = compare("erf:1000000")
    erf_ns = next(cause["delta_ns"] for cause in trial["causes"] if cause["name"] == "erf")
    results = [compare(f"erf:{round(1e5 * trial['base']['mean_step_ns'] / erf_ns)}") for _ in range(5)]
    caught = sum((result["verdict"], result["causes"][0]["name"]) == ("slower", "erf") for result in results)
    ratio = statistics.median(result["step_ratio"] for result in results)
    yield (
        "compare",
        "10% planted",
        f"{caught} of 5",
        f"caught and named, at a ratio of {ratio:.3f}; {verdict(caught == 5, 'all')}",
    )


def cluster_rows(folder: Path) -> Iterator[Row]:
    few, many = (summarise(write_cluster(folder / str(ranks), ranks, ranks // 2 + 1)) for ranks in (4, 1024))
    named = [finding["ranks"] for finding in many.result["findings"] if finding["kind"] == "slow_rank"]
    more = (many.peak_bytes - few.peak_bytes) / 1e6
    yield (
        "1,024 ranks",
        "slow rank",
        str(named[0][:3]) if named else "none",
        verdict(named[:1] == [[513]], "[513]"),
    )
    yield (
        "1,024 ranks",
        "memory",
        f"{more:.0f} MB",
        f"more than 4 ranks, in {many.seconds:.1f} s; {verdict(more <= 256, '256 MB')}",
    )
    yield from page_rows("1,024 ranks", folder / "1024", folder)


def page_rows(label: str, source: Path, folder: Path) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    subprocess.run(
        [COMMAND, "analyze", source, "-o", folder / "out", "--no-tables"], check=True, capture_output=True
    )
    report = folder / "out/report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        seconds = []
        for _ in range(7):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(report.as_uri())
            page.get_by_role("heading", name="Findings").wait_for()
            seconds.append(time.perf_counter() - start)
            page.close()
    megabytes, opening = report.stat().st_size / 1e6, statistics.median(seconds)
    yield (
        label,
        "report",
        f"{megabytes:.1f} MB",
        f"opens in {opening:.2f} s; {verdict(megabytes < 10 and opening <= 2, '10 MB and 2 s')}",
    )


def report_rows(folder: Path) -> Iterator[Row]:
    yield from page_rows("JSON, 2 GB", write_repeated(folder / "large.json", LARGE_COPIES), folder)


def in_scratch(
    rows: Callable[[Path], Iterator[Row]], needs_corpus: bool = False
) -> Callable[[], Iterator[Row]]:
    def run() -> Iterator[Row]:
        if needs_corpus and not SEED.exists():
            yield rows.__name__, "", "skipped", f"no corpus at {SEED.parents[2]}; set GLASSINE_CORPUS"
            return
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder))

    return run


BENCHMARKS = {
    "what-if": in_scratch(lambda folder: prediction_rows(folder, "glassine")),
    "what-if-pytorch": in_scratch(lambda folder: prediction_rows(folder, "pytorch")),
    "compare": in_scratch(verdict_rows),
    "cluster": in_scratch(cluster_rows, needs_corpus=True),
    "report": in_scratch(report_rows, needs_corpus=True),
}
