#!/usr/bin/env bash
# Checks all code; with --fix, reformats it instead.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

if [[ "${1:-}" == --fix ]]; then
  sources '*.h' '*.c' '*.cpp' | xargs -0 clang-format-19 -i
  .venv/bin/ruff format --quiet
  .venv/bin/ruff check --quiet --fix
  exit
fi

echo "clang-format"
sources '*.h' '*.c' '*.cpp' | xargs -0 clang-format-19 --dry-run -Werror
echo "ruff"
.venv/bin/ruff format --check --quiet
.venv/bin/ruff check --quiet
echo "mypy"
# The installed package, because it has the extension module's stubs beside it.
.venv/bin/mypy --no-error-summary -p glassine
.venv/bin/mypy --no-error-summary examples benchmarks scripts src/cli/hook src/cli/doctor python/*.py
echo "tsc"
tsc -p web
echo "clang-tidy"
# Sources that are compiled in batches are checked in those too, which is several times as fast.
mapfile -t batches < <(sed -n 's|^ *"file": "\(.*/Unity/.*\)",\?$|\1|p' build/compile_commands.json)
{
  printf '%s\0' "${batches[@]}"
  sources '*.c' '*.cpp' | grep -zvxFf <(sed -n "s|^#include \"$(pwd -P)/\(.*\)\"|\1|p" "${batches[@]}")
} | xargs -0 -n 1 -P "$(nproc)" \
  clang-tidy-22 -p build --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-ignored-optimization-argument \
  --extra-arg=-fno-caret-diagnostics
