cmake_minimum_required(VERSION 3.25)
project(gpuwhy VERSION 0.2.0 LANGUAGES C CXX)

option(GPUWHY_BUILD_TESTS "Build the tests and benchmarks" ON)
option(GPUWHY_CUDA "Build the CUDA collector" ON)
option(GPUWHY_SERVE "Build gpuwhy serve" ON)
option(GPUWHY_WEB "Build the web interface" ON)
option(GPUWHY_ALLOW_MISSING "Only warn if one of those three cannot be built" OFF)
option(GPUWHY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# With CMAKE_UNITY_BUILD, a target is one unit. So whether two names collide does not depend on where
# a batch happens to end, and the targets are still enough to keep a few cores busy.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0 CACHE STRING "Source files in a unit of a unity build; 0 is all")

# The build tree and an installation share one layout, so gpuwhy finds its collector in both.
set(GPUWHY_PRIVATE_DIR lib/gpuwhy)

find_package(PkgConfig REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(xxhash REQUIRED libxxhash)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
find_path(GPUWHY_PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_path(GPUWHY_LEVEL_ZERO_INCLUDE_DIR level_zero/layers/zel_tracing_api.h REQUIRED)

include(cmake/parts.cmake)
include(cmake/cuda.cmake)
include(cmake/serve.cmake)
include(cmake/web.cmake)
include(cmake/public.cmake)
include(cmake/sanitizers.cmake)

add_library(gpuwhy_options INTERFACE)
target_include_directories(gpuwhy_options INTERFACE src)
target_compile_options(gpuwhy_options INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>  # GCC 12 sees overlaps inside std::string that are not there
  $<$<BOOL:${GPUWHY_WERROR}>:-Werror>)

add_subdirectory(src)
add_subdirectory(examples)
if(GPUWHY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

install(FILES README.md CHANGELOG.md DESTINATION share/doc/gpuwhy)
install(DIRECTORY docs examples DESTINATION share/doc/gpuwhy
  PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
