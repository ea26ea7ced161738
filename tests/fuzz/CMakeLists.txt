if(NOT GLASSINE_RUNTIME)
  return()
endif()

add_library(glassine_fuzz_readers OBJECT main.cpp models.cpp mutators.cpp traces.cpp)
target_link_libraries(glassine_fuzz_readers PUBLIC
  glassine_runtime glassine_runtime_headers glassine_profiler glassine_profiler_headers glassine_warnings SQLite::SQLite3)

if(GLASSINE_FUZZ)
  add_executable(glassine_fuzz)
  target_link_libraries(glassine_fuzz PRIVATE glassine_fuzz_readers)
  target_link_options(glassine_fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(glassine_fuzz_readers PRIVATE -O0)  # Here they are only kept compiling.
endif()
