"""Trains a small network with one fault planted. Usage: faulty_job.py glassine|pytorch FAULT STEPS

It is for `glassine record`, and imports only the framework that is named.
"""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

WIDTH, BATCH = 768, 256
PAUSE_SECONDS = 0.04


class Job(NamedTuple):
    batches: Iterable[Any]
    step: Callable[[Any], object]  # It ends with the optimizer.
    ones: Callable[..., Any]
    recompile: Callable[[int], object]
    copy: Callable[[Any], object]
    empty_cache: Callable[[], None]


class Batches:
    def __init__(self, count: int, fault: str) -> None:
        self.count, self.seconds = count, PAUSE_SECONDS if fault == "data_loading" else 0
        rows = 1 if fault == "tiny_operators" else BATCH
        self.batch = np.ones((rows, WIDTH), np.float64 if fault == "precision" else np.float32)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        if self.seconds:
            time.sleep(self.seconds)
        return self.batch


def threads_for(fault: str) -> int:
    return len(os.sched_getaffinity(0)) + 1 if fault == "oversubscription" else 1


def glassine_job(fault: str, batches: Batches) -> Job:
    import glassine as gs
    from glassine import nn, ops

    gs.runtime.set_num_threads(threads_for(fault))
    dtype = gs.float64 if fault == "precision" else gs.float32
    hidden = 4 if fault == "tiny_operators" else WIDTH
    net = nn.SequentialCell(
        nn.Dense(WIDTH, hidden, dtype=dtype), nn.ReLU(), nn.Dense(hidden, hidden, dtype=dtype)
    )
    optimizer = nn.SGD(net.trainable_params(), 1e-4)
    gradients = gs.value_and_grad(lambda x: net(x).mean(), None, optimizer.parameters)

    def recompile(step: int) -> object:
        # Another depth is another graph, whatever the compiler does about sizes.
        def tower(x: Any) -> Any:
            for _ in range(20 + step):
                x = ops.tanh(x) * x
            return x

        return gs.jit(tower)(ops.ones(8)).asnumpy()

    rows: Iterator[Any] = gs.dataset.GeneratorDataset(batches, ["x"], shuffle=False).create_tuple_iterator(
        num_epochs=1
    )
    return Job(
        (row[0] for row in rows),
        gs.jit(lambda x: optimizer(gradients(x)[1])),
        ops.ones,
        recompile,
        lambda x: x.T.contiguous(),
        gs.ms_memory_recycle,
    )


def pytorch_job(fault: str, batches: Batches) -> Job:
    import torch
    from torch import nn

    torch.set_num_threads(threads_for(fault))
    hidden = 4 if fault == "tiny_operators" else WIDTH
    net = nn.Sequential(nn.Linear(WIDTH, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
    net.to(torch.float64 if fault == "precision" else torch.float32)
    optimizer = torch.optim.SGD(net.parameters(), lr=1e-4)

    def step(x: Any) -> None:
        optimizer.zero_grad()
        net(x).mean().backward()
        optimizer.step()

    compiled = (
        torch.compile(lambda x: x.tanh() * x, backend="eager", dynamic=False)
        if fault == "recompilation"
        else abs
    )
    return Job(
        torch.utils.data.DataLoader(batches, batch_size=None),
        step,
        torch.ones,
        lambda step: compiled(torch.ones(step + 2)),
        lambda x: x.T.contiguous(),
        lambda: None,
    )


def plant(fault: str, job: Job) -> Callable[[int], object]:
    """What each step does besides training."""
    large = job.ones((2048, 2048))
    small = job.ones((4,))
    kept: list[Any] = [[] for _ in range(1_000_000 if fault == "garbage_collection" else 0)]

    def churn(step: int) -> None:
        job.ones((8192, 4096)).sum()
        job.empty_cache()

    faults: dict[str, Callable[[int], object]] = {
        "host_pause": lambda step: time.sleep(PAUSE_SECONDS),
        "tiny_operators": lambda step: [small + 1 for _ in range(2000)],
        "garbage_collection": lambda step: gc.collect(),
        "recompilation": job.recompile,
        "copies": lambda step: job.copy(large),
        "allocator_churn": churn,
        "memory_growth": lambda step: kept.append(job.ones((1024, 1024)) + 1),
        "fusible_sequence": lambda step: (((((large + 1) * 2 - 3) * 4 + 5) * 6 - 7) * 8 + 9) * 10,
        "outlier_step": lambda step: time.sleep(20 * PAUSE_SECONDS if step == 5 else 0),
    }
    if fault.startswith("erf:"):  # One more kernel, over so many elements.
        values = job.ones((int(fault.removeprefix("erf:")),))
        return lambda step: values.erf()
    if fault not in {*faults, "none", "data_loading", "precision", "oversubscription"}:
        sys.exit(f"There is no fault {fault!r}.")
    return faults.get(fault, lambda step: None)


def main() -> None:
    framework, fault, steps = sys.argv[1:]
    job = {"glassine": glassine_job, "pytorch": pytorch_job}[framework](fault, Batches(int(steps), fault))
    extra = plant(fault, job)
    for step, batch in enumerate(job.batches):
        extra(step)
        job.step(batch)


if __name__ == "__main__":
    main()
