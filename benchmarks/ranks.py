"""Data parallelism: `gpt` on two ranks of one thread, each with a whole batch, against one such rank.

As a program under mpirun, it is one rank of a contender, which answers as those of models.py do.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

import models
import workloads
from contenders import cycling
from workers import PROCESSORS, ROOT, Row, Worker, verdict

ROUNDS, STEPS = 11, 3
# The version, a step, and a function that gives every rank the first one's number.
Contender = tuple[str, Callable[[], float], Callable[[int], int]]


def batches_of(rank: int) -> list[tuple[Any, Any]]:
    batches = workloads.gpt().batches
    return batches[rank:] + batches[:rank]


def glassine(rank: int, variant: str) -> Contender:
    import glassine as gs
    from contenders.with_glassine import step_of

    gs.communication.init()
    step = gs.jit(step_of(workloads.gpt(), variant))
    return (
        gs.__version__,
        cycling(step, batches_of(rank), gs.Tensor),
        lambda number: int(gs.communication.comm_func.broadcast(gs.Tensor(number))),
    )


def pytorch(rank: int, variant: str) -> Contender:
    os.environ.update(GLOO_SOCKET_IFNAME="lo", TORCH_CPP_LOG_LEVEL="ERROR")
    import torch

    from contenders.with_pytorch import Model, training_step

    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", "tcp://127.0.0.1:29500", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Model(workloads.gpt()), gradient_as_bucket_view=True)
    step = training_step(model)

    def share(number: int) -> int:
        torch.distributed.broadcast(shared := torch.tensor([number]), 0)
        return int(shared)

    return torch.__version__, cycling(step, batches_of(rank), torch.tensor), share


def serve() -> None:
    rank, (family, _, variant) = int(os.environ["OMPI_COMM_WORLD_RANK"]), sys.argv[1].partition("-")
    os.sched_setaffinity(0, [PROCESSORS[rank]])
    version, step, share = {"glassine": glassine, "pytorch": pytorch}[family](rank, variant)
    answer = json.dumps({"version": version, "results": [step() for _ in range(models.CHECKED_STEPS)]})
    while True:
        if rank == 0:
            print(answer, flush=True)
        if not share(len(sys.stdin.readline()) if rank == 0 else 0):
            return
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        share(0)
        answer = str((time.perf_counter() - start) / STEPS)


def rows() -> Iterator[Row]:
    if len(PROCESSORS) < 2:
        return
    launcher = (str(ROOT / "scripts/local_mpirun.sh"), "-n", "2")
    pairs = {
        "glassine-ranks": "glassine-jit",
        "glassine-apart": "glassine-jit",
        "pytorch-ddp": "pytorch-eager",
    }
    with ExitStack() as stack:
        workers = {
            name: Worker(name, 1, stack, ("models.py", "gpt")) for name in dict.fromkeys(pairs.values())
        }
        workers |= {name: Worker(name, 2, stack, ("ranks.py",), launcher) for name in pairs}
        ours, theirs = (workers[name].report["results"] for name in ("glassine-ranks", "pytorch-ddp"))
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg="our ranks differ from PyTorch's")
        rounds = [{name: worker.time_round() for name, worker in workers.items()} for _ in range(ROUNDS + 1)]
    for name, worker in workers.items():
        seconds = statistics.median(times[name] for times in rounds[1:])
        note = f"version {worker.report['version']}"
        if name in pairs:
            share = statistics.median(times[pairs[name]] / times[name] for times in rounds[1:])
            notes = {"glassine-ranks": verdict(share >= 0.85, "85%"), "glassine-apart": "with no reduction"}
            note = f"{share:.0%} of twice one rank's throughput; {notes.get(name, note)}"
        yield f"gpt, {'2 ranks' if name in pairs else '1 rank'}", name, f"{seconds * 1e3:.1f} ms", note


if __name__ == "__main__":
    serve()
