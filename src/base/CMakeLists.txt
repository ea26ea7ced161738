find_package(fmt REQUIRED)

add_library(glassine_base STATIC fail.cpp)
glassine_layer(glassine_base base)
target_link_libraries(glassine_base PRIVATE fmt::fmt)
target_link_libraries(glassine_base_headers INTERFACE fmt::fmt)
