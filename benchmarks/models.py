"""One contender of a workload or of `decode`, as a process that `run.py` drives.

Usage: models.py ROW CONTENDER. It prints its version and first results as JSON. For each line it then reads,
it prints a round's time per step.
"""

import importlib
import json
import sys
import time

CHECKED_STEPS = 5
ROUND_SECONDS = 0.2


def main() -> None:
    row, (family, _, variant) = sys.argv[1], sys.argv[2].partition("-")
    contender = importlib.import_module(f"contenders.with_{family}")
    step = contender.stepper(row, variant)
    start = time.perf_counter()
    results = [step()]
    first_seconds = time.perf_counter() - start
    results += [step() for _ in range(0 if row == "decode" else CHECKED_STEPS - 1)]
    report = {"version": contender.VERSION, "results": results, "first_seconds": first_seconds}
    print(json.dumps(report), flush=True)
    for _ in sys.stdin:
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < ROUND_SECONDS:
            step()
            steps += 1
        print((time.perf_counter() - start) / steps, flush=True)


if __name__ == "__main__":
    main()
