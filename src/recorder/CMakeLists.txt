file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# Shared, so that every library in a process records into the same capture.
add_library(glassine_recorder SHARED ${sources})
add_library(glassine::recorder ALIAS glassine_recorder)
set_target_properties(glassine_recorder PROPERTIES EXPORT_NAME recorder)
glassine_layer(glassine_recorder recorder)
target_link_libraries(glassine_recorder PRIVATE glassine_base glassine_base_headers Threads::Threads)
target_compile_definitions(glassine_recorder PRIVATE GLASSINE_VERSION="${PROJECT_VERSION}")
# Exiting threads call into the library, so dlclose must not unmap it.
target_link_options(glassine_recorder PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
