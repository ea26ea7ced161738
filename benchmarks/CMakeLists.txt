add_executable(glassine_bench_span span.cpp)
target_link_libraries(glassine_bench_span PRIVATE
  glassine_recorder glassine_recorder_headers glassine_warnings benchmark::benchmark)

# It measures a limit, so it gets this machine's best instructions.
add_executable(glassine_bench_json_limit json_limit.cpp)
target_compile_options(glassine_bench_json_limit PRIVATE -march=native)
target_link_libraries(glassine_bench_json_limit PRIVATE simdjson::simdjson glassine_warnings)

if(GLASSINE_RUNTIME)
  add_executable(glassine_bench_product_limit product_limit.cpp)
  target_link_libraries(glassine_bench_product_limit PRIVATE
    glassine_runtime glassine_runtime_headers glassine_warnings DNNL::dnnl)

  add_library(glassine_bench_without_avx512 MODULE without_avx512.cpp)
  target_link_libraries(glassine_bench_without_avx512 PRIVATE glassine_warnings)
endif()
