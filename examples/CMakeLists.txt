cmake_minimum_required(VERSION 3.16)
project(ndt_match_examples C CXX)
find_package(ndt_match REQUIRED)

add_executable(localize localize.c)
target_link_libraries(localize ndt_match::ndt_match)

find_package(PCL QUIET COMPONENTS io registration)
if(PCL_FOUND)
  add_executable(localize_pcl localize_pcl.cpp)
  target_link_libraries(localize_pcl ndt_match::ndt_match ${PCL_LIBRARIES})
endif()
