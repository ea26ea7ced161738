"""Trains for half an hour with repeated captures, and watches the process. Usage: long_run.py [MINUTES]"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import glassine as gs
from glassine import mint, nn, ops


def usage() -> dict[str, float]:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return {
        # Without the pages of files, which the system takes back as it likes.
        "private MiB": sum(int(status[key].split()[0]) for key in ("RssAnon", "VmSwap")) / 1024,
        "pool MiB": gs.runtime.memory_reserved() / 2**20,
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": int(status["Threads"]),
    }


def main(minutes: float, folder: str) -> None:
    """Each epoch has a data pipeline, a short last batch, a capture with its analysis, and a checkpoint."""
    rng = np.random.default_rng(0)
    columns = rng.random((3_210, 1, 28, 28), np.float32), rng.integers(0, 10, 3_210)
    data = gs.dataset.NumpySlicesDataset(columns, ["image", "label"]).batch(32)
    features = nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 2)
    net = nn.SequentialCell(*features, nn.Flatten(), nn.Dropout(p=0.2), nn.Dense(8 * 14 * 14, 10)).set_train()
    optimizer = mint.optim.AdamW(net.trainable_params())
    grad_fn = gs.value_and_grad(lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters)

    @gs.jit
    def step(x: Any, y: Any) -> None:
        optimizer(grad_fn(x, y)[1])

    start, epochs, reports = time.monotonic(), 0, 0
    while reports < 10:
        handler = gs.profiler.tensorboard_trace_handler(folder + "/profile")
        schedule = gs.profiler.schedule(wait=10, warmup=2, active=20, repeat=1)
        options: dict[str, Any] = {"record_shapes": True, "profile_memory": True, "with_stack": True}
        with gs.profiler.profile(schedule=schedule, on_trace_ready=handler, **options) as profiler:
            for batch in data.create_tuple_iterator(num_epochs=1):
                step(*batch)
                profiler.step()
        assert "conv" in profiler.key_averages().table()
        shutil.rmtree(folder + "/profile")
        gs.save_checkpoint(net, folder + "/net.ckpt", async_save=True)
        epochs += 1
        if (elapsed := (time.monotonic() - start) / 60) >= (reports + 1) * minutes / 10:
            gs.wait_for_saves()
            reports += 1
            figures = ", ".join(f"{value:.5g} {name}" for name, value in usage().items())
            print(
                f"{elapsed:.1f} min, {epochs} captures, {epochs * len(data):,} steps: {figures}", flush=True
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 30, scratch)
