cmake_minimum_required(VERSION 3.25)
project(glassine VERSION 0.1.0 LANGUAGES C CXX)

option(GLASSINE_RUNTIME "Build the runtime, which needs LLVM and oneDNN" ON)
option(GLASSINE_DEVELOPER "Build the tests, benchmarks and examples; warnings are errors" OFF)

include(cmake/compiler.cmake)

# Each layer sees only the headers of the layers it links: runtime -> recorder <- profiler, over base.
add_subdirectory(src/base)
add_subdirectory(src/recorder)
add_subdirectory(src/profiler)
add_subdirectory(src/cli)
if(GLASSINE_RUNTIME)
  add_subdirectory(src/runtime)
  if(SKBUILD)
    add_subdirectory(src/bindings)
  endif()
endif()

if(GLASSINE_DEVELOPER)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(benchmarks)
  if(GLASSINE_RUNTIME)
    add_subdirectory(examples)
  endif()
endif()
