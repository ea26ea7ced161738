# Optimising the tests would double their compile time and check nothing more.
add_compile_options(-O0)

add_subdirectory(host)
add_subdirectory(profiler)
add_subdirectory(recorder)
if(GLASSINE_RUNTIME)
  add_subdirectory(runtime)
endif()
