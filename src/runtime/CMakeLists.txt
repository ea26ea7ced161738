include(CheckLinkerFlag)

add_library(glassine_spin_bound SHARED process/spin_bound.cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "spin_bound|mpi_module")
add_library(glassine_runtime SHARED ${sources})
add_library(glassine::glassine ALIAS glassine_runtime)
set_target_properties(glassine_runtime PROPERTIES OUTPUT_NAME glassine EXPORT_NAME glassine)
glassine_layer(glassine_runtime runtime)
glassine_batch_sources(glassine_runtime)
# The one public class of the base layer, whose other names no library shows.
target_sources(glassine_runtime PRIVATE ${PROJECT_SOURCE_DIR}/src/base/progress.cpp)
target_link_libraries(glassine_spin_bound PRIVATE glassine_runtime_headers glassine_warnings)
target_link_libraries(glassine_runtime_headers INTERFACE glassine_base_headers glassine_recorder_headers)
target_link_libraries(glassine_runtime
  PUBLIC $<BUILD_INTERFACE:glassine_base> glassine_recorder
  PRIVATE glassine_llvm DNNL::dnnl glassine_openmp ZLIB::ZLIB PkgConfig::xxhash simdjson::simdjson)
target_include_directories(glassine_runtime SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# GNU's OpenMP under any compiler, as oneDNN's. The bound is linked after it, and so initialised before it.
add_library(glassine_openmp INTERFACE IMPORTED)
target_link_libraries(glassine_openmp INTERFACE gomp glassine_spin_bound)
target_compile_options(glassine_openmp INTERFACE $<IF:$<CXX_COMPILER_ID:GNU>,-fopenmp,-fopenmp-simd>)

# LLVM's symbols stay hidden, so that it can share a process with the copies in JAX, Triton or Numba.
target_link_options(glassine_runtime PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed
                                     LINKER:-Bsymbolic-functions
                                     $<$<NOT:$<BOOL:${GLASSINE_FUZZ}>>:LINKER:--no-undefined>)
check_linker_flag(CXX -fuse-ld=gold HAS_GOLD)
if(HAS_GOLD)
  target_link_options(glassine_runtime PRIVATE -fuse-ld=gold)  # Three times as fast on LLVM's archives.
endif()

set_source_files_properties(profiling/peak_loops.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
set_source_files_properties(kernel/product/micro_avx2.cpp PROPERTIES
  COMPILE_OPTIONS "-mavx2;-mfma;-ffp-contract=fast")
set_source_files_properties(kernel/product/micro_avx512.cpp PROPERTIES
  COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mavx512vl;-mfma;-ffp-contract=fast")

# Kernels on disk are valid only for the generator that made them.
file(GLOB generator CONFIGURE_DEPENDS kernel/emit* kernel/codegen.cpp kernel/ir.*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator})
set(generator_hash "")
foreach(file IN LISTS generator)
  file(SHA256 ${file} file_hash)
  string(SHA256 generator_hash "${generator_hash}${file_hash}")
endforeach()
set_source_files_properties(kernel/kernel_cache.cpp PROPERTIES
  COMPILE_DEFINITIONS GLASSINE_GENERATOR_HASH="${generator_hash}")

# Only this module links to MPI, and the runtime loads it when a job begins.
if(mpi_FOUND)
  add_library(glassine_mpi MODULE distributed/mpi_module.cpp)
  target_include_directories(glassine_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(glassine_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(glassine_mpi PRIVATE PkgConfig::mpi glassine_runtime_headers glassine_warnings)
endif()
