#!/usr/bin/env bash
# Builds again under sanitizers. Unoptimised, since compiling takes far longer than the tests.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "The C++ tests and the fuzzers' finds, by Clang under AddressSanitizer and UndefinedBehaviorSanitizer"
folder=build/address_sanitizer
CC=clang-22 CXX=clang++-22 cmake -S . -B $folder -G Ninja --log-level=WARNING -DGLASSINE_DEVELOPER=ON \
  -DGLASSINE_FUZZ=ON -DCMAKE_BUILD_TYPE=None
cmake --build $folder --target glassine_fuzz glassine_{host,profiler,recorder,runtime}_tests
# They leave a core idle, which the next build takes.
UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 ctest --test-dir $folder --output-on-failure >$folder/log 2>&1 &
tests=$!

echo "The tests of streams and of the pool under ThreadSanitizer"
folder=build/thread_sanitizer
cmake -S . -B $folder -G Ninja --log-level=WARNING -DGLASSINE_DEVELOPER=ON -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1 -w"
cmake --build $folder --target glassine_runtime_tests
# The sanitizer cannot see how code that it did not compile synchronises. So libgomp gets one thread, and
# oneDNN's own calls of the C library are passed over. GCC 12's sanitizer needs fixed addresses.
echo called_from_lib:libdnnl.so >$folder/suppressions
OMP_NUM_THREADS=1 GLASSINE_CACHE_DIR=$PWD/$folder/cache \
  TSAN_OPTIONS="halt_on_error=1 suppressions=$folder/suppressions" setarch -R \
  $folder/bin/glassine_runtime_tests --gtest_filter='Streams.*:Allocator.*' --gtest_repeat=5 --gtest_brief=1

status=0
wait $tests || status=$?
cat build/address_sanitizer/log
exit $status
