"""Fuzzes the readers of option files, which are Python, with libFuzzer through Atheris.

Usage: options.py [libFuzzer's flags] FOLDER|FILE... The first byte of an input chooses the reader.
"""

import contextlib
import json
import os
import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["glassine"]):
    from glassine import debug
    from glassine.profiler import _requests
    from glassine.profiler._options import Options

DUMP = {"path": "dump", "net_name": "Net", "dump_mode": 1, "kernels": ["relu", "name-regex(a.*)"]}
DUMP |= {"iteration": "0|5-8", "saved_data": "full", "input_output": 0, "op_debug_mode": 0}
DUMP |= {"statistic_category": ["max"], "stop_at_nan": False, "file_format": "npy"}
SEEDS = [
    _requests.MINDSPORE_TEMPLATE | {"start_step": 2, "stop_step": 3, "analyse_mode": 1, "prof_path": "p"},
    _requests.TORCH_NPU_TEMPLATE | {"start_step": 2, "is_rank": True, "rank_list": [0], "async_mode": True},
    {"common_dump_settings": DUMP},
]
KEYS = sorted({*Options.__dataclass_fields__, *DUMP, *(key for seed in SEEDS for key in seed)})
ODD = [None, True, 0, -1, 1, 2**31, 2**63, 10**400, 0.5, 1e308, float("nan"), float("inf"), [], {}]
ODD += ["", "\0", "\ud800", "all", "9" * 5000, "1-", "name-regex((a)", "name-regex(a{99999999999})", "Level1"]


def read_dump_file(text):
    with tempfile.NamedTemporaryFile() as file, debug._for_the_process:
        file.write(text)
        file.flush()
        debug._start_from_file(file.name)


def read_request(make, text):
    if request := make(_requests.parse_object("file", text)):
        request.options.contents()
        request.options.settings(None, False)


READERS = [
    lambda text: read_request(lambda values: _requests.mindspore_request("file", values, "out"), text),
    lambda text: read_request(lambda values: _requests.torch_npu_request("file", values), text),
    read_dump_file,
]


def read(data):
    """A refusal must be ours, and so name the file or the option."""
    try:
        READERS[data[0] % len(READERS) if data else 0](data[1:])
    except (ValueError, TypeError) as error:
        if not str(error).startswith(("file", "MINDSPORE_DUMP_CONFIG")):
            raise


def mutate(data, most_bytes, seed):
    chance = random.Random(seed)
    with contextlib.suppress(ValueError, RecursionError):
        if chance.random() < 0.7 and isinstance(document := json.loads(data[1:]), dict):
            members = chance.choice([document, *(v for v in document.values() if isinstance(v, dict))])
            odd = chance.choice(ODD)
            members[chance.choice(chance.choice([KEYS, list(members) or KEYS]))] = chance.choice([odd, [odd]])
            return (data[:1] + json.dumps(document).encode())[:most_bytes]
    return atheris.Mutate(data, most_bytes)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if Path(sys.argv[-1]).is_dir():
        for number, seed in enumerate(SEEDS):
            (Path(sys.argv[-1]) / f"seed-{number}").write_bytes(bytes([number]) + json.dumps(seed).encode())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        atheris.Setup(sys.argv, read, custom_mutator=mutate)
        atheris.Fuzz()
