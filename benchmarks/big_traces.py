"""Makes large inputs from the real traces of the corpus."""

import gzip
import json
import os
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TRACES = Path(os.environ.get("GLASSINE_CORPUS", ROOT.parent / "shared/corpus")) / "traces"
SEED = TRACES / "a100_cuda_graphs_nccl/rank0.json.gz"
DELAY_US = 20_000

# The whole part of a time, an id, or a step's number.
NUMBER = re.compile(rb'("ts": |"(?:id|correlation|External id|Ev Idx)": |ProfilerStep#)(\d+)')


def repeated(copies: int) -> Iterator[bytes]:
    """The seed in Kineto's own layout, with its events repeated at later times and under fresh ids."""
    text = gzip.decompress(SEED.read_bytes())
    start = text.index(b"[", text.index(b'"traceEvents"')) + 1
    end = text.index(b"]", text.index(b"}", text.index(b"Record Window End")))
    parts = NUMBER.split(text[start:end].rstrip().replace(b"%", b"%%"))
    keys, numbers = parts[1::3], [int(number) for number in parts[2::3]]
    template = b"".join(part if index % 3 < 2 else b"%d" for index, part in enumerate(parts))
    shifts = {}
    for kind in (b'"ts": ', b"ProfilerStep#"):
        values = [number for key, number in zip(keys, numbers, strict=True) if key == kind]
        shifts[kind] = max(values) - min(values) + 1
    largest_id = max(number for key, number in zip(keys, numbers, strict=True) if key not in shifts)
    steps = [shifts.get(key, largest_id + 1) for key in keys]

    yield text[:start]
    for copy in range(copies):
        shifted = tuple(number + copy * step for number, step in zip(numbers, steps, strict=True))
        yield (b"," if copy else b"") + template % shifted
    yield b"\n  " + text[end:]


def write_repeated(path: Path, copies: int) -> Path:
    """A name that ends in .gz gets gzip's default level, as Kineto's users do."""
    path.parent.mkdir(exist_ok=True)
    with gzip.open(path, "wb", 6) if path.suffix == ".gz" else path.open("wb") as file:
        for piece in repeated(copies):
            file.write(piece)
    return path


def delayed(trace: dict[str, Any], is_culprit: bool) -> bytes:
    """A rank's trace with DELAY_US more in its loader, or else in its first collective, where it waits."""
    events = [dict(event) for event in trace["traceEvents"]]
    word = "DataLoader" if is_culprit else "ncclKernel"
    longer = min((event for event in events if word in event.get("name", "")), key=lambda event: event["ts"])
    moment = longer["ts"] + longer["dur"] - 1
    for event in events:
        if event["ts"] > moment:
            event["ts"] += DELAY_US
        elif event["ts"] + event.get("dur", 0) > moment:
            event["dur"] += DELAY_US
    return json.dumps({**trace, "traceEvents": events}).encode()


def write_cluster(folder: Path, ranks: int, culprit: int) -> Path:
    """The eight ranks of a real job, repeated, with clocks up to 5 s apart and one rank delayed."""
    folder.mkdir()
    traces = [
        json.loads(path.read_bytes()) for path in sorted((TRACES / "dlrm_8rank_v100").glob("worker*.json"))
    ]
    texts = [delayed(trace, is_culprit=False) for trace in traces]
    skews = random.Random(0)
    for rank in range(ranks):
        text = delayed(traces[rank % 8], is_culprit=True) if rank == culprit else texts[rank % 8]
        text = re.sub(
            rb'"rank": \d+, "world_size": \d+', b'"rank": %d, "world_size": %d' % (rank, ranks), text, count=1
        )
        # Kineto adds this base to every time.
        (folder / f"rank{rank}.json").write_bytes(
            b'{"baseTimeNanoseconds": %d, ' % skews.randrange(5 * 10**9) + text[1:]
        )
    return folder
