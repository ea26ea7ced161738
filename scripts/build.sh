#!/usr/bin/env bash
# One compilation, in build/, gives the package, the command, the tests, the benchmarks and the examples.
set -euo pipefail
cd "$(dirname "$0")/.."

# The wheel stays, because the peers' environments install it too.
rm -rf build/wheel
mkdir -p build/wheel
.venv/bin/python scripts/build_wheel.py build/wheel python python_command
.venv/bin/pip install --quiet --no-deps --no-index --force-reinstall build/wheel/*.whl
