# Builds the C library with cargo, and installs it with its headers, a CMake package and a
# pkg-config file. add_subdirectory() and FetchContent give ndt_match::ndt_match too.
cmake_minimum_required(VERSION 3.16)
file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(ndt_match VERSION ${version} LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(NDT_MATCH_LIBRARY "" CACHE FILEPATH "A libndt_match.so that is built already; else cargo builds it")
set(file_name ${CMAKE_SHARED_LIBRARY_PREFIX}ndt_match${CMAKE_SHARED_LIBRARY_SUFFIX})
add_library(ndt_match::ndt_match SHARED IMPORTED GLOBAL)
if(NDT_MATCH_LIBRARY)
  set(library "${NDT_MATCH_LIBRARY}")
else()
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
  if(NOT CARGO)
    message(FATAL_ERROR "cargo was not found; install Rust, or set NDT_MATCH_LIBRARY")
  endif()
  set(library "${PROJECT_BINARY_DIR}/cargo/release/${file_name}")
  add_custom_target(ndt_match_cargo ALL
    COMMAND "${CARGO}" build --release --locked --lib --no-default-features --features cuda-12090
            --target-dir "${PROJECT_BINARY_DIR}/cargo"
    BYPRODUCTS "${library}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
  add_dependencies(ndt_match::ndt_match ndt_match_cargo)
endif()
set_target_properties(ndt_match::ndt_match PROPERTIES
  IMPORTED_LOCATION "${library}"
  IMPORTED_NO_SONAME TRUE
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")

# Both files find the rest from where they lie, so the prefix can be chosen late, or moved.
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(WRITE "${PROJECT_BINARY_DIR}/ndt_matchConfig.cmake" "\
if(NOT TARGET ndt_match::ndt_match)
  get_filename_component(_ndt_match_lib \"\${CMAKE_CURRENT_LIST_DIR}/../..\" REALPATH)
  add_library(ndt_match::ndt_match SHARED IMPORTED)
  set_target_properties(ndt_match::ndt_match PROPERTIES
    IMPORTED_LOCATION \"\${_ndt_match_lib}/${file_name}\"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES \"\${_ndt_match_lib}/${include_from_lib}\")
endif()
")
file(WRITE "${PROJECT_BINARY_DIR}/ndt_match.pc" "\
libdir=\${pcfiledir}/..
includedir=\${libdir}/${include_from_lib}

Name: ndt_match
Description: LiDAR localization on an NVIDIA GPU or the CPU
Version: ${PROJECT_VERSION}
Libs: -L\${libdir} -lndt_match
Cflags: -I\${includedir}
")
write_basic_package_version_file(ndt_matchConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(PROGRAMS "${library}" DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME ${file_name})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES "${PROJECT_BINARY_DIR}/ndt_match.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES "${PROJECT_BINARY_DIR}/ndt_matchConfig.cmake"
              "${PROJECT_BINARY_DIR}/ndt_matchConfigVersion.cmake"
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ndt_match)
