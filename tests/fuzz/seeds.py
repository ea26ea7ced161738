"""Seeds the fuzzers with the small files that our own tests write. Usage: seeds.py FOLDER"""

import collections
import gzip
import hashlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WRITERS = ["trace_formats", "trace_commands", "made_up_vendor_files", "spreadsheets", "captures", "analysis"]
WRITERS += ["findings", "cluster", "checkpoints", "graph_files"]
MOST_BYTES = {"sqlite": 64 << 10}
# The strings that a reader looks for are its dictionary.
SOURCES = {
    "json": "profiler/import/json profiler/import/dialects profiler/import/chrome_json.cpp profiler/trace "
    "profiler/import/tables/communication.cpp profiler/analysis",
    "csv": "profiler/import/tables",
    "xspace": "profiler/import/xspace.cpp profiler/import/dialects/xla.cpp",
    "capture": "recorder/format.h",
    "sqlite": "profiler/import/sqlite",
    "ckpt": "runtime/checkpoint/ckpt.cpp",
    "safetensors": "runtime/checkpoint/safetensors.cpp",
    "onnx": "runtime/onnx/import",
    "idx": "runtime/train/idx.cpp",
}
SUFFIXES = {".json": "json", ".csv": "csv", ".pb": "xspace", ".gsc": "capture", ".ckpt": "ckpt"}
SUFFIXES |= {".safetensors": "safetensors", ".onnx": "onnx", ".idx": "idx"}


def compact(data, scratch):
    """A database in small pages, so that a mutation is likely to meet its content."""
    scratch.write_bytes(data)
    with closing(sqlite3.connect(scratch)) as database:
        database.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
    return scratch.read_bytes()


def seed_of(path, scratch):
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.name.endswith(".db.gz") else data
        if data.startswith(b"SQLite format 3"):
            return "sqlite", compact(data, scratch)
    except (OSError, EOFError, sqlite3.Error):
        return None, data
    return SUFFIXES.get(Path(path.name.removesuffix(".gz").removesuffix(".zst")).suffix), data


def dictionary(reader):
    paths = [ROOT / "src" / part for part in SOURCES[reader].split()]
    text = "".join(file.read_text() for path in paths for file in [path, *path.rglob("*")] if file.is_file())
    words = set(re.findall(r'"([\w#@:(). /-]{2,40})"', text, re.ASCII))
    words |= {
        "9223372036854775807",
        "-9223372036854775807",
        "4503599627370495",
        "2147483647",
        "1e308",
        "1e18",
    }
    return "".join(f'"{word}"\n' for word in sorted(words) if not word.endswith(".h"))


def main(target):
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder) / "written"
        tests = [f"tests/python/test_{name}.py" for name in WRITERS]
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", f"--basetemp={written}", *tests],
            cwd=ROOT,
            env=os.environ | {"GLASSINE_CORPUS": folder + "/none"},
            check=False,
        )
        shutil.copytree(ROOT / "tests/data", written / "kept")
        (written / "two.idx").write_bytes(bytes([0, 0, 0x0B, 2, 0, 0, 0, 1, 0, 0, 0, 2, 1, 2, 3, 4]))
        (written / "two.idx.gz").write_bytes(gzip.compress((written / "two.idx").read_bytes()))
        siblings = collections.Counter()
        for path in sorted(written.rglob("*")):
            if path.is_symlink() or not path.is_file() or path.stat().st_size > 1 << 20:
                continue
            reader, data = seed_of(path, Path(folder) / "scratch.db")
            siblings[path.parent, reader] += 1
            if (
                reader
                and len(data) <= MOST_BYTES.get(reader, 16 << 10)
                and siblings[path.parent, reader] < 16
            ):
                (target / reader).mkdir(parents=True, exist_ok=True)
                (target / reader / hashlib.sha1(data).hexdigest()).write_bytes(data)
    for reader in SOURCES:
        (target / f"{reader}.dict").write_text(dictionary(reader))
        print(reader, len(list((target / reader).iterdir())), "seeds")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
