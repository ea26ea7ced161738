#!/usr/bin/env bash
# One compilation, in build/, gives the package, the command, the tests, the benchmarks and the examples.
set -euo pipefail
cd "$(dirname "$0")/.."

# The wheel stays, because the peers' environments install it too.
rm -rf build/wheel
mkdir -p build/wheel
.venv/bin/python - <<'PYTHON'
from scikit_build_core import build

build.build_wheel(
    "build/wheel",
    {
        "build-dir": "build",
        "cmake.define.GLASSINE_DEVELOPER": "ON",
        "cmake.define.CMAKE_INSTALL_MESSAGE": "NEVER",
        "cmake.args": ["--log-level=WARNING"],
    },
)
PYTHON
.venv/bin/pip install --quiet --no-deps --no-index --force-reinstall build/wheel/*.whl
