# A user's project, with the oldest languages and the strictest warnings that the header allows.
cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)
find_package(gpuwhy 0.1 REQUIRED ${COMPONENTS})

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
link_libraries(gpuwhy::bounded_queue)
add_executable(in_c in_c.c)
add_executable(in_cpp in_cpp.cpp)
