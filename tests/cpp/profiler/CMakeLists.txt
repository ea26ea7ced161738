add_executable(glassine_profiler_tests base_test.cpp capture_test.cpp json_test.cpp tables_test.cpp)
target_link_libraries(glassine_profiler_tests PRIVATE
  glassine_profiler glassine_profiler_headers glassine_recorder glassine_recorder_headers
  glassine_base glassine_base_headers glassine_warnings GTest::gtest_main)

add_test(NAME profiler COMMAND glassine_profiler_tests)
# In a forked child, what the parent's other threads held would pass for leaks.
set_tests_properties(profiler PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

# The program that tests/python/test_command*.py record.
add_executable(glassine_test_emit emit.cpp)
target_link_libraries(glassine_test_emit PRIVATE glassine_recorder glassine_recorder_headers glassine_warnings)
