#!/usr/bin/env bash
# Makes dist/glassine-*.whl, which brings every library but the system's own and MPI, from the build in build/.
set -euo pipefail
cd "$(dirname "$0")/.."

plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
.venv/bin/python scripts/build_wheel.py "$plain" python python_launcher
rm -f dist/glassine-*.whl
# MPI must be the one that the machine's mpirun belongs to.
PATH=$PWD/.venv/bin:$PATH auditwheel repair --wheel-dir dist --exclude 'libmpi*.so*' --exclude 'libmpich*.so*' \
  "$plain"/*.whl 2>"$plain/log" || { cat "$plain/log" >&2; exit 1; }
ls dist/glassine-*.whl
