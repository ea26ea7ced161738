# A module of its own, which links nothing of the runtime and is imported on first use.
nanobind_add_module(_profiler NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE module.cpp)
target_link_libraries(_profiler PRIVATE
  _core_headers glassine_profiler glassine_profiler_headers glassine_base glassine_base_headers glassine_warnings)
target_link_options(_profiler PRIVATE LINKER:--exclude-libs,ALL)

nanobind_add_stub(_profiler_stub MODULE _profiler OUTPUT ${PROJECT_BINARY_DIR}/lib/_profiler.pyi
  PYTHON_PATH $<TARGET_FILE_DIR:_profiler> DEPENDS _profiler)
