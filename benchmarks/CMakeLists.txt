find_package(benchmark REQUIRED)

add_executable(glassine_bench_span span.cpp)
target_link_libraries(glassine_bench_span PRIVATE
  glassine_recorder glassine_recorder_headers glassine_warnings benchmark::benchmark)
