# Builds one of the folders here, which stand in for packages that have no wheel. `.ci/ros` copies this
# file beside that folder's definitions.
cmake_minimum_required(VERSION 3.20)
get_filename_component(package "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
project(${package} C CXX)

set(needs builtin_interfaces std_msgs geometry_msgs sensor_msgs)
foreach(need ament_cmake rosidl_default_generators ${needs})
  find_package(${need} REQUIRED)
endforeach()
file(GLOB definitions RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${package} ${definitions} DEPENDENCIES ${needs})
ament_package()
