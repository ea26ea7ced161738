# One build can be installed in several forms, each a set of components. docs/installing.md lists them.
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/licenses.cmake)

set(package_folder lib/cmake/glassine)
set(license_folder share/doc/glassine)

# A library of the CMake package, with its headers.
function(glassine_install_library component target)
  install(TARGETS ${target} EXPORT ${component} LIBRARY DESTINATION lib COMPONENT ${component}
          INCLUDES DESTINATION include)
  install(EXPORT ${component} NAMESPACE glassine:: FILE glassine-${component}.cmake
          DESTINATION ${package_folder} COMPONENT ${component})
  foreach(header IN LISTS ARGN)
    install(FILES include/glassine/${header} DESTINATION include/glassine COMPONENT ${component})
  endforeach()
endfunction()

configure_package_config_file(cmake/glassine-config.cmake.in glassine-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(glassine-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/glassine-config.cmake ${PROJECT_BINARY_DIR}/glassine-config-version.cmake
        DESTINATION ${package_folder} COMPONENT recorder)
glassine_install_library(recorder glassine_recorder recorder.h profiler.h error.h)
glassine_install_licenses(recorder ${license_folder} fmt xxHash)
glassine_install_library(profiler glassine_analysis analysis.h)
glassine_install_licenses(profiler ${license_folder} ${profiler_libraries})

install(TARGETS glassine_cli RUNTIME DESTINATION bin COMPONENT command)
glassine_install_licenses(command ${license_folder} ${profiler_libraries} CLI11)

# With these, the command's folder needs nothing of the system but its C library.
install(CODE "
  set(command \"$<TARGET_FILE:glassine_cli>\")
  set(folders \"${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES};$<TARGET_FILE_DIR:fmt::fmt>\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
  include(\"${CMAKE_CURRENT_LIST_DIR}/copy_libraries.cmake\")" COMPONENT command_libraries EXCLUDE_FROM_ALL)
glassine_install_licenses(command_libraries ${license_folder} GCC EXCLUDE_FROM_ALL)

if(NOT GLASSINE_RUNTIME)
  return()
endif()

set(runtime_modules glassine_spin_bound)
if(TARGET glassine_mpi)
  list(APPEND runtime_modules glassine_mpi)
endif()
glassine_install_library(runtime glassine_runtime)
install(TARGETS glassine_spin_bound EXPORT runtime LIBRARY DESTINATION lib COMPONENT runtime)
if(TARGET glassine_mpi)
  install(TARGETS glassine_mpi LIBRARY DESTINATION lib COMPONENT runtime)
endif()
install(DIRECTORY include/glassine DESTINATION include COMPONENT runtime)
glassine_install_licenses(runtime ${license_folder} ${runtime_libraries})

if(NOT SKBUILD)
  return()
endif()

install(TARGETS _core _profiler glassine_runtime glassine_recorder ${runtime_modules}
        LIBRARY DESTINATION glassine COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_BINARY_DIR}/lib/_core.pyi ${PROJECT_BINARY_DIR}/lib/_profiler.pyi
        DESTINATION glassine COMPONENT python EXCLUDE_FROM_ALL)
glassine_install_licenses(python ${SKBUILD_METADATA_DIR}/licenses
                          ${profiler_libraries} ${runtime_libraries} CLI11 nanobind robin-map EXCLUDE_FROM_ALL)
install(TARGETS glassine_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python_command EXCLUDE_FROM_ALL)

# In a wheel that brings its libraries, the command must lie at a known distance from them.
install(TARGETS glassine_cli RUNTIME DESTINATION glassine/_bin COMPONENT python_launcher EXCLUDE_FROM_ALL)
install(FILES python/_glassine_command.py DESTINATION . COMPONENT python_launcher EXCLUDE_FROM_ALL)
glassine_install_licenses(python_launcher ${SKBUILD_METADATA_DIR}/licenses GCC OpenCL EXCLUDE_FROM_ALL)
