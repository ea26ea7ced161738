# Runs during an installation: copies the libraries that `command` loads from `folders`, but for the C
# library's, which must match the system's loader.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${command} DIRECTORIES ${folders} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)[.]so")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} library)
  file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/glassine RENAME ${name} TYPE FILE)
endforeach()
