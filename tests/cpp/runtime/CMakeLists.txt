add_executable(glassine_runtime_tests
  api_test.cpp graph_test.cpp jit_test.cpp kernel_test.cpp layers_test.cpp memory_test.cpp onnx_test.cpp
  stream_test.cpp)
target_link_libraries(glassine_runtime_tests PRIVATE
  glassine_runtime glassine_runtime_headers glassine_warnings GTest::gtest_main)
target_compile_definitions(glassine_runtime_tests PRIVATE GLASSINE_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
add_test(NAME runtime COMMAND glassine_runtime_tests)
set_tests_properties(runtime PROPERTIES ENVIRONMENT GLASSINE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_executable(glassine_test_profiled_model profiled_model.cpp)
target_link_libraries(glassine_test_profiled_model PRIVATE glassine::glassine glassine::profiler glassine_warnings)

# The Python tests plug it in.
add_library(glassine_test_allocator MODULE test_allocator.c)
