#!/usr/bin/env bash
# Makes dist/glassine-*.whl, which brings every library but the system's own and MPI, from the build in build/.
set -euo pipefail
cd "$(dirname "$0")/.."

plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
.venv/bin/python scripts/build_wheel.py "$plain" python python_launcher
# pip writes an entry point's script so that it works under any path. pyproject.toml would add it to every wheel.
.venv/bin/python - "$plain"/*.whl <<'PYTHON'
import sys
import zipfile

with zipfile.ZipFile(sys.argv[1], "a") as wheel:
    (record,) = (name for name in wheel.namelist() if name.endswith(".dist-info/RECORD"))
    entry = zipfile.ZipInfo(record.replace("RECORD", "entry_points.txt"))
    entry.external_attr = 0o100644 << 16
    wheel.writestr(entry, "[console_scripts]\nglassine = _glassine_command:main\n")
PYTHON
rm -f dist/glassine-*.whl
# MPI must be the one that the machine's mpirun belongs to.
PATH=$PWD/.venv/bin:$PATH auditwheel repair --wheel-dir dist --exclude 'libmpi*.so*' --exclude 'libmpich*.so*' \
  "$plain"/*.whl 2>"$plain/log" || { cat "$plain/log" >&2; exit 1; }
ls dist/glassine-*.whl
