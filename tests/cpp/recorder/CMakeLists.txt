add_executable(glassine_recorder_tests profiler_test.cpp)
target_link_libraries(glassine_recorder_tests PRIVATE glassine_recorder glassine_warnings GTest::gtest_main)
add_test(NAME recorder COMMAND glassine_recorder_tests)

# The programs that tests/python/test_profiler_*.py run.
add_executable(glassine_test_markers markers.c)
target_link_libraries(glassine_test_markers PRIVATE glassine_recorder glassine_warnings)

add_library(glassine_test_soft_counters MODULE soft_counters.c)
target_compile_definitions(glassine_test_soft_counters PRIVATE _GNU_SOURCE)
target_link_libraries(glassine_test_soft_counters PRIVATE glassine_warnings ${CMAKE_DL_LIBS})

add_executable(glassine_test_stress stress.cpp)
target_link_libraries(glassine_test_stress PRIVATE
  glassine_recorder glassine_recorder_headers glassine_base_headers glassine_warnings)

# These have the recorder's sources built in, so that the sanitizer sees them.
get_target_property(recorder_sources glassine_recorder SOURCES)
foreach(sanitizer thread address)
  set(target glassine_test_stress_${sanitizer})
  add_executable(${target} stress.cpp ${recorder_sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(${target} PRIVATE GLASSINE_VERSION="${PROJECT_VERSION}" GLASSINE_SANITIZED)
  target_compile_options(${target} PRIVATE -fsanitize=${sanitizer} -g1 -w)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizer})
  target_link_libraries(${target} PRIVATE glassine_base glassine_base_headers glassine_recorder_headers)
endforeach()
