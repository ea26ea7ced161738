"""What a framework costs besides its kernels: a tiny op, its import, its files, and a step's memory."""

import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import glassine as gs
from workers import PEERS_PYTHON, THREAD_COUNTS, Row, Worker, verdict

ROUNDS = 7
PYTHONS = {"glassine": sys.executable, "torch": str(PEERS_PYTHON)}
# It prints the seconds of the import and of one addition.
PROBE = """
import time, timeit, numpy
start = time.perf_counter()
import {package} as package
print(time.perf_counter() - start)
a, b = (package.tensor(numpy.ones(8, "float32")) for _ in "ab")
assert (a + b).tolist() == [2] * 8
print(sorted(timeit.repeat("a + b", globals=globals(), number=20_000, repeat=9))[4] / 20_000)
"""
# Every Linux system has these.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+|z)\.so")


def calls() -> Iterator[Row]:
    def probe(package: str) -> list[float]:
        output = subprocess.check_output([PYTHONS[package], "-c", PROBE.format(package=package)])
        return list(map(float, output.split()))

    rounds = [{package: probe(package) for package in PYTHONS} for _ in range(ROUNDS + 1)][1:]
    for place, (label, scale, unit, most) in enumerate(
        (("import", 1e3, "ms", 0.1), ("a + b", 1e6, "us", 0.4))
    ):
        ours, theirs = (statistics.median(times[package][place] for times in rounds) for package in PYTHONS)
        note = f"{ours / theirs:.2f} of PyTorch's; {verdict(ours <= most * theirs, str(most))}"
        yield label, "glassine", f"{ours * scale:.3g} {unit}", note
        yield label, "pytorch", f"{theirs * scale:.4g} {unit}", ""


def installed_size() -> Iterator[Row]:
    """The package, the command and the libraries that they load, but for MPI, which is the user's own."""
    files = {path for path in Path(gs.__file__).parent.rglob("*") if path.is_file()}
    files.add(command := Path(sys.executable).with_name("glassine"))
    binaries = [command, *(path for path in files if path.suffix == ".so" and "mpi" not in path.name)]
    loaded = re.findall(r"=> (/.*) \(", subprocess.check_output(["ldd", *binaries], text=True))
    files.update(Path(path).resolve() for path in loaded if not SYSTEM_LIBRARIES.match(Path(path).name))
    megabytes = sum(path.stat().st_size for path in {path.resolve() for path in files}) / 1e6
    yield "installed size", "glassine", f"{megabytes:.0f} MB", verdict(megabytes <= 120, "120 MB")


def peak_memory() -> Iterator[Row]:
    peaks = {}
    for name in ("glassine-jit", "pytorch-eager"):
        with ExitStack() as stack:
            worker = Worker(name, THREAD_COUNTS[-1], stack, ("models.py", "gpt"))
            for _ in range(ROUNDS):
                worker.time_round()
            status = Path(f"/proc/{worker.process.pid}/status").read_text()
            peaks[name] = int(status.split("VmHWM:")[1].split()[0]) / 1024
    share = peaks["glassine-jit"] / peaks["pytorch-eager"]
    notes = {"glassine-jit": f"{share:.2f} of PyTorch's; {verdict(share <= 0.5, '0.5')}"}
    for name, peak in peaks.items():
        yield "gpt, peak memory", name, f"{peak:.0f} MiB", notes.get(name, "")


def rows() -> Iterator[Row]:
    yield from calls()
    yield from installed_size()
    yield from peak_memory()
