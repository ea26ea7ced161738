# Finds LLVM's static libraries, as the target glassine_llvm. It asks llvm-config, because LLVM's own CMake
# package insists on tools and libraries that we do not use.

function(ask_llvm variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm(llvm_version --version)
if(llvm_version VERSION_LESS 16 OR llvm_version VERSION_GREATER_EQUAL 22)
  message(FATAL_ERROR "${LLVM_CONFIG} is LLVM ${llvm_version}; 16 to 21 are supported. "
                      "On Debian: apt-get install llvm-19-dev. Choose one with -DLLVM_CONFIG=PATH.")
endif()
ask_llvm(llvm_includes --includedir)
ask_llvm(llvm_libraries --link-static --libfiles orcjit native)
ask_llvm(llvm_system_libraries --link-static --system-libs)
# Only parts of LLVM that we do not link need these.
list(FILTER llvm_system_libraries EXCLUDE REGEX "z3|xml2")

add_library(glassine_llvm INTERFACE)
target_include_directories(glassine_llvm SYSTEM INTERFACE ${llvm_includes})
target_link_libraries(glassine_llvm INTERFACE ${llvm_libraries} ${llvm_system_libraries})
