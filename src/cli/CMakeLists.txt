# The command has its own copy of the recorder's sampler, so that it stays one file and never records itself.
file(GLOB host_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/recorder/host_*.cpp)
add_library(glassine_host_sampler STATIC ${host_sources})
target_link_libraries(glassine_host_sampler PRIVATE
  glassine_base glassine_base_headers glassine_recorder_headers glassine_warnings)

# The Python hook travels inside the command, as pairs of a name and a text.
file(GLOB hook_sources CONFIGURE_DEPENDS hook/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${hook_sources})
set(hook_files "")
foreach(source ${hook_sources})
  cmake_path(GET source FILENAME name)
  file(READ ${source} text)
  string(APPEND hook_files "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT hook_files.inc CONTENT "@hook_files@" @ONLY)

# So does what `doctor` runs in a Python.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS doctor/probe.py)
file(READ doctor/probe.py text)
file(CONFIGURE OUTPUT doctor_probe.inc CONTENT "R\"python(@text@)python\"" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(glassine_cli ${sources})
target_include_directories(glassine_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(glassine_cli PROPERTIES OUTPUT_NAME glassine INSTALL_RPATH "$ORIGIN/../lib/glassine")
glassine_layer(glassine_cli cli)
glassine_batch_sources(glassine_cli)
target_link_libraries(glassine_cli PRIVATE
  glassine_profiler glassine_profiler_headers glassine_base glassine_base_headers glassine_recorder_headers
  glassine_host_sampler CLI11::CLI11 simdjson::simdjson)
target_compile_definitions(glassine_cli PRIVATE GLASSINE_VERSION="${PROJECT_VERSION}")
# main.cpp alone includes CLI11, which is slow to optimise and gains nothing by it.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
