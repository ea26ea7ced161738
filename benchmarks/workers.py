"""The contenders' processes."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEERS_PYTHON = ROOT / ".peers/torch/bin/python"
PRODUCT_LIMIT = ROOT / "build/bin/glassine_bench_product_limit"
PROCESSORS = sorted(os.sched_getaffinity(0))
THREAD_COUNTS = (1, 2)[: len(PROCESSORS)]
# Idle threads spin for up to 0.2 s, which would slow the next contender. So a contender is stopped between
# its rounds, and ranks, which are not our children, get this long to fall asleep.
SETTLE_SECONDS = 0.25

Row = tuple[str, str, str, str]


def held_to(threads: int) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, PROCESSORS[:threads])


def environment_of(contender: str) -> dict[str, str]:
    environment = {"GLOG_v": "3"} | os.environ  # MindSpore's warnings.
    if contender.startswith("jax") and environment.get("GLASSINE_ISA") == "avx2":
        environment["LD_PRELOAD"] = str(ROOT / "build/lib/libglassine_bench_without_avx512.so")
    return environment


class Worker:
    """A contender in a process of its own, held to `threads` processors."""

    def __init__(
        self,
        name: str,
        threads: int,
        stack: ExitStack,
        script: tuple[str, ...] = ("mlp.py",),
        launcher: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        python = Path(sys.executable)
        if name.startswith(("pytorch", "jax")) or "decode" in script:
            python = PEERS_PYTHON
        if name.startswith("mindspore"):
            python = ROOT / ".peers/mindspore/bin/python"
        command: list[str | Path] = [*launcher, python, ROOT / "benchmarks" / script[0], *script[1:], name]
        self.process = stack.enter_context(
            subprocess.Popen(
                [PRODUCT_LIMIT] if name == "limit" else command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=environment_of(name),
                preexec_fn=held_to(threads),
            )
        )
        self.has_ranks = bool(launcher)
        stack.callback(self._wake)
        self.report = json.loads(self._answer())
        self._rest()

    def _wake(self) -> None:
        if not self.has_ranks:
            self.process.send_signal(signal.SIGCONT)

    def _rest(self) -> None:
        if self.has_ranks:
            time.sleep(SETTLE_SECONDS)
        else:
            self.process.send_signal(signal.SIGSTOP)

    def _answer(self) -> str:
        line: str = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            sys.exit(f"{self.name} stopped; its own message is above.")
        return line

    def time_round(self) -> float:
        self._wake()
        print(file=self.process.stdin, flush=True)
        seconds = float(self._answer())
        self._rest()
        return seconds


def verdict(is_met: bool, target: str) -> str:
    return f"target {target}: {'met' if is_met else 'MISSED'}"
