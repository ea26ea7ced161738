file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(glassine_profiler STATIC ${sources})
glassine_layer(glassine_profiler profiler)
glassine_batch_sources(glassine_profiler)
target_include_directories(glassine_profiler SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# The recorder's headers give the capture format; its library would start recording in the command itself.
target_link_libraries(glassine_profiler PRIVATE glassine_base glassine_base_headers glassine_recorder_headers
  cereal::cereal simdjson::simdjson SQLite::SQLite3 PkgConfig::ISAL PkgConfig::ZSTD)

# What other projects link: a shared library that shows only the public header's names.
file(CONFIGURE OUTPUT analysis.map CONTENT [[{ global: _ZN8glassine8profiler7analyseE*; local: *; };]])
file(CONFIGURE OUTPUT analysis.c CONTENT "")
add_library(glassine_analysis SHARED ${CMAKE_CURRENT_BINARY_DIR}/analysis.c)
add_library(glassine::profiler ALIAS glassine_analysis)
set_target_properties(glassine_analysis PROPERTIES EXPORT_NAME profiler EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(glassine_analysis PUBLIC glassine_recorder PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,glassine_profiler>)
target_link_options(glassine_analysis PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/analysis.map LINKER:--gc-sections)

# The report's style and scripts travel inside the library. main.js runs the others, and so comes last.
file(GLOB web_scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*.js)
list(REMOVE_ITEM web_scripts ${PROJECT_SOURCE_DIR}/web/main.js)
list(APPEND web_scripts ${PROJECT_SOURCE_DIR}/web/main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_scripts} ${PROJECT_SOURCE_DIR}/web/style.css)
file(READ ${PROJECT_SOURCE_DIR}/web/style.css web_style)
set(web_script "")
foreach(script ${web_scripts})
  file(READ ${script} text)
  string(APPEND web_script "${text}")
endforeach()
file(CONFIGURE OUTPUT web_files.inc @ONLY CONTENT [[
constexpr char kWebStyle[] = R"web(@web_style@)web";
constexpr char kWebScript[] = R"web(@web_script@)web";
]])
set_source_files_properties(export/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
