# The licences of others' code travel with each form that holds it. They are taken from the system's packages,
# so that they are those of the versions that were linked.

set(profiler_libraries fmt xxHash simdjson SQLite ISA-L Zstandard cereal protozero)
set(runtime_libraries fmt xxHash simdjson protozero zlib Zstandard LLVM oneDNN)

string(REGEX MATCH "^[0-9]+" llvm_release "${llvm_version}")
set(debian_packages
  fmt=libfmt-dev xxHash=libxxhash-dev simdjson=libsimdjson-dev SQLite=libsqlite3-dev ISA-L=libisal-dev
  Zstandard=libzstd-dev cereal=libcereal-dev protozero=libprotozero-dev CLI11=libcli11-dev zlib=zlib1g-dev
  LLVM=llvm-${llvm_release}-dev oneDNN=libdnnl-dev OpenCL=ocl-icd-libopencl1 GCC=libgcc-s1)
foreach(entry IN LISTS debian_packages)
  string(REPLACE "=" ";" entry ${entry})
  list(POP_FRONT entry name package)
  string(TOLOWER ${name} lower)
  find_file(license_of_${name} NAMES doc/${package}/copyright licenses/${lower}/LICENSE PATHS /usr/share)
  mark_as_advanced(license_of_${name})
endforeach()

if(TARGET _core)
  file(GLOB license_of_nanobind ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE ${NB_DIR}/LICENSE)
  # nanobind brings this one, whose licence is the comment that opens its header.
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header LIMIT 4096)
  string(REGEX REPLACE "\\*/.*" "*/\n" notice "${header}")
  set(license_of_robin-map ${PROJECT_BINARY_DIR}/robin-map.txt)
  file(WRITE ${license_of_robin-map} "${notice}")
endif()

function(glassine_install_licenses component folder)
  cmake_parse_arguments(PARSE_ARGV 2 given EXCLUDE_FROM_ALL "" "")
  set(where COMPONENT ${component})
  if(given_EXCLUDE_FROM_ALL)
    list(APPEND where EXCLUDE_FROM_ALL)
  endif()
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${folder} ${where})
  foreach(name IN LISTS given_UNPARSED_ARGUMENTS)
    if(NOT license_of_${name})
      install(CODE "message(WARNING \"The licence of ${name} was not found. Before you pass this build on, \"
                            \"name its file with -Dlicense_of_${name}=PATH.\")" ${where})
      continue()
    endif()
    file(REAL_PATH ${license_of_${name}} license)
    install(FILES ${license} RENAME ${name}.txt DESTINATION ${folder}/third-party ${where})
    # Debian's files only point to the texts that many packages share.
    file(READ ${license} text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" shared_texts "${text}")
    list(REMOVE_DUPLICATES shared_texts)
    foreach(shared IN LISTS shared_texts)
      cmake_path(GET shared FILENAME shared_name)
      file(REAL_PATH ${shared} shared)
      install(FILES ${shared} RENAME ${shared_name} DESTINATION ${folder}/third-party/common-licenses OPTIONAL ${where})
    endforeach()
  endforeach()
endfunction()
