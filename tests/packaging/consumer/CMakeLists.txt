# A project of a user's, which sees only the installed package.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C CXX)

find_package(glassine 0.1 REQUIRED COMPONENTS ${COMPONENTS})

add_executable(markers markers.c)
target_link_libraries(markers PRIVATE glassine::recorder)

if("runtime" IN_LIST COMPONENTS)
  add_executable(fashion_mnist fashion_mnist.cpp)
  target_link_libraries(fashion_mnist PRIVATE glassine::glassine)
  add_executable(profiled_model profiled_model.cpp)
  target_link_libraries(profiled_model PRIVATE glassine::glassine glassine::profiler)
endif()
