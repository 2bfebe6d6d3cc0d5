# The C and PCL tests, examples and benchmarks, against an installed package: see .ci/bindings.
cmake_minimum_required(VERSION 3.16)
project(ndt_match_tests C CXX)
get_filename_component(root ../.. ABSOLUTE)
find_package(ndt_match REQUIRED)
find_package(PCL REQUIRED COMPONENTS registration)
find_package(Threads REQUIRED)
find_program(VALGRIND valgrind REQUIRED)

# The oldest standards that the headers are for.
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED TRUE)
include_directories(SYSTEM ${PCL_INCLUDE_DIRS})
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_subdirectory(${root}/examples examples)

link_libraries(ndt_match::ndt_match Threads::Threads m)
add_executable(test_c test_c.c)
add_executable(test_sensors test_sensors.c)
add_executable(test_wgpu test_wgpu.c)
add_executable(test_pcl test_pcl.cpp)
add_executable(bench_overhead ${root}/benches/overhead.c)
add_executable(bench_pcl ${root}/benches/pcl.cpp)
target_link_libraries(test_pcl ${PCL_LIBRARIES})
target_link_libraries(bench_pcl ${PCL_LIBRARIES})
# When optimizing, GCC warns inside PCL's own NDT.
target_compile_options(bench_pcl PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

enable_testing()
set(sample data/map.pcd data/scan.pcd)
set(checked
  ${VALGRIND} --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite,indirect)
add_test(NAME c COMMAND test_c ${PROJECT_BINARY_DIR}/saved.ndt)
add_test(NAME c_valgrind COMMAND ${checked} $<TARGET_FILE:test_c> ${PROJECT_BINARY_DIR}/checked.ndt)
add_test(NAME sensors_valgrind
  COMMAND ${checked} $<TARGET_FILE:test_sensors> ${PROJECT_BINARY_DIR}/settings.yaml)
add_test(NAME wgpu COMMAND test_wgpu)
add_test(NAME pcl COMMAND test_pcl)
add_test(NAME pcl_real COMMAND test_pcl --real)
add_test(NAME example_c COMMAND localize ${sample})
add_test(NAME example_pcl COMMAND localize_pcl ${sample} 73 0 0.4)
set_tests_properties(c c_valgrind sensors_valgrind wgpu pcl pcl_real example_c example_pcl PROPERTIES
  WORKING_DIRECTORY ${root} TIMEOUT 600 SKIP_RETURN_CODE 77)

# A program of the releases: compiled again, and as each release's header compiled it.
foreach(name release_source release_binary release_binary_second)
  add_executable(test_${name} test_release.c)
  set_target_properties(test_${name} PROPERTIES C_STANDARD 11)
  add_test(NAME ${name} COMMAND test_${name} ${PROJECT_BINARY_DIR}/${name}.ndt)
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY ${root} TIMEOUT 600)
endforeach()
target_include_directories(test_release_binary BEFORE PRIVATE ${root}/tests/fixtures/release)
target_compile_definitions(test_release_binary PRIVATE FIRST_RELEASE)
target_include_directories(test_release_binary_second BEFORE PRIVATE
  ${root}/tests/fixtures/release/second)
