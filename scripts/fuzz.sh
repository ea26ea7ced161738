#!/usr/bin/env bash
# Fuzzes readers, and stops at the first find. Usage: fuzz.sh SECONDS [READER...]
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
readers=("${@:2}")
((${#readers[@]})) || readers=(json csv xspace capture sqlite ckpt safetensors onnx idx options)
folder=$PWD/build/fuzz

CC=clang-22 CXX=clang++-22 cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DGLASSINE_DEVELOPER=ON \
  -DGLASSINE_FUZZ=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1
cmake --build "$folder" --target glassine_fuzz
[[ -e build/seeds/json.dict ]] || .venv/bin/python tests/fuzz/seeds.py build/seeds

export OMP_NUM_THREADS=1 GLASSINE_CACHE_DIR=$folder/cache UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
  ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=32
for reader in "${readers[@]}"; do
  mkdir -p "$folder"/{corpus,finds}/"$reader"
  flags=(-max_total_time="$seconds" -timeout=60 -entropic=0 -print_final_stats=1 -verbosity=0
         -max_len="$([[ $reader == sqlite ]] && echo 65536 || echo 8192)" -artifact_prefix="$folder/finds/$reader/")
  echo "Fuzzing $reader for $seconds seconds"
  if [[ $reader == options ]]; then
    .venv/bin/python tests/fuzz/options.py "${flags[@]}" "$folder/corpus/$reader"
  else
    "$folder/bin/glassine_fuzz" --reader="$reader" "${flags[@]}" -dict="build/seeds/$reader.dict" \
      "$folder/corpus/$reader" "build/seeds/$reader"
  fi
done
