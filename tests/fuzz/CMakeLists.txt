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
  file(GLOB finds CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/finds finds/*/*)
  foreach(find IN LISTS finds)
    cmake_path(GET find PARENT_PATH reader)
    add_test(NAME ${find} COMMAND glassine_fuzz --reader=${reader} -timeout=60 ${CMAKE_CURRENT_SOURCE_DIR}/finds/${find})
    set_tests_properties(${find} PROPERTIES ENVIRONMENT GLASSINE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
  endforeach()
else()
  target_compile_options(glassine_fuzz_readers PRIVATE -O0)  # Here they are only kept compiling.
endif()
