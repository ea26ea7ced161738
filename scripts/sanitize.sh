#!/usr/bin/env bash
# Builds the runtime again under ThreadSanitizer, and runs the tests of streams and of the pool.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=build/thread_sanitizer
cmake -S . -B $folder -G Ninja --log-level=WARNING -DGLASSINE_DEVELOPER=ON -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1 -w"
cmake --build $folder --target glassine_runtime_tests
# One thread, since the sanitizer cannot see how libgomp's synchronise. GCC 12's needs fixed addresses.
OMP_NUM_THREADS=1 GLASSINE_CACHE_DIR=$PWD/$folder/cache TSAN_OPTIONS=halt_on_error=1 setarch -R \
  $folder/bin/glassine_runtime_tests --gtest_filter='Streams.*:Allocator.*' --gtest_repeat=5 --gtest_brief=1
