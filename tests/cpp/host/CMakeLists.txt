add_executable(glassine_host_tests paths_test.cpp sampler_test.cpp)
target_link_libraries(glassine_host_tests PRIVATE
  glassine_host_sampler glassine_recorder_headers glassine_base glassine_base_headers glassine_warnings
  GTest::gtest_main)

add_test(NAME host COMMAND glassine_host_tests)
