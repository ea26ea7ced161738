find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
glassine_layer(_core bindings)
glassine_batch_sources(_core)
target_link_libraries(_core PRIVATE glassine_runtime glassine_runtime_headers)
target_compile_definitions(_core PRIVATE GLASSINE_VERSION="${PROJECT_VERSION}")
# GCC 12 sees an uninitialised value in every std::optional that nanobind fills.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

nanobind_add_stub(_core_stub MODULE _core OUTPUT ${PROJECT_BINARY_DIR}/lib/_core.pyi INCLUDE_PRIVATE
  PYTHON_PATH $<TARGET_FILE_DIR:_core> PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
  DEPENDS _core ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt)

add_subdirectory(profiler)
