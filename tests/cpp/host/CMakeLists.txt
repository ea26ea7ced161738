add_executable(glassine_host_tests paths_test.cpp sampler_test.cpp trusted_files_test.cpp)
target_link_libraries(glassine_host_tests PRIVATE
  glassine_host_sampler glassine_recorder_headers glassine_base glassine_base_headers glassine_warnings
  GTest::gtest_main)

add_test(NAME host COMMAND glassine_host_tests)

# The library that the tests of trusted files load.
add_library(glassine_test_answer MODULE answer.c)
add_dependencies(glassine_host_tests glassine_test_answer)
set_source_files_properties(trusted_files_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ANSWER_LIBRARY="$<TARGET_FILE:glassine_test_answer>")

# The one that the tests of `glassine doctor` load.
add_library(glassine_test_mpi MODULE mock_mpi.c)

# The one that tests/python/test_failed_writes.py preloads.
add_library(glassine_test_kill MODULE kill_at_limit.c)
