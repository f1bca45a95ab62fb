# What other projects build against: the headers, found by find_package(gpuwhy) or pkg-config, and
# the modules for Python and Julia.
# No file holds the prefix, so that the tarball works wherever it is unpacked.
include(CMakePackageConfigHelpers)

add_library(gpuwhy_bounded_queue INTERFACE)
add_library(gpuwhy::bounded_queue ALIAS gpuwhy_bounded_queue)
set_target_properties(gpuwhy_bounded_queue PROPERTIES EXPORT_NAME bounded_queue)
target_include_directories(gpuwhy_bounded_queue INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(gpuwhy_bounded_queue INTERFACE OpenCL::OpenCL)

add_library(gpuwhy_profile INTERFACE)
add_library(gpuwhy::profile ALIAS gpuwhy_profile)
set_target_properties(gpuwhy_profile PROPERTIES EXPORT_NAME profile)
target_include_directories(gpuwhy_profile INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(gpuwhy_profile INTERFACE ${CMAKE_DL_LIBS})

# gpuwhy offers these to a script from the same place in the build tree as in an installation.
foreach(file python/gpuwhy.py python/pyproject.toml julia/Gpuwhy/Project.toml julia/Gpuwhy/src/Gpuwhy.jl)
  cmake_path(GET file PARENT_PATH folder)
  configure_file(modules/${file} share/gpuwhy/${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/share/gpuwhy/${file} DESTINATION share/gpuwhy/${folder})
endforeach()

# A report names the folder beside gpuwhy that has this header.
configure_file(include/gpuwhy/bounded_queue.h include/gpuwhy/bounded_queue.h COPYONLY)
install(DIRECTORY include/gpuwhy DESTINATION include)
install(TARGETS gpuwhy_bounded_queue gpuwhy_profile EXPORT gpuwhy)
install(EXPORT gpuwhy NAMESPACE gpuwhy:: FILE gpuwhy-targets.cmake DESTINATION share/cmake/gpuwhy)
write_basic_package_version_file(gpuwhy-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/gpuwhy-config.cmake ${PROJECT_BINARY_DIR}/gpuwhy-config-version.cmake
  DESTINATION share/cmake/gpuwhy)
configure_file(cmake/gpuwhy.pc.in gpuwhy.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuwhy.pc DESTINATION share/pkgconfig)
