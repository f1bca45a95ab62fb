# What other projects build against: the headers, found by find_package(gpuwhy) or pkg-config.
# Neither file holds the prefix, so that the tarball works wherever it is unpacked.
include(CMakePackageConfigHelpers)

add_library(gpuwhy_bounded_queue INTERFACE)
add_library(gpuwhy::bounded_queue ALIAS gpuwhy_bounded_queue)
set_target_properties(gpuwhy_bounded_queue PROPERTIES EXPORT_NAME bounded_queue)
target_include_directories(gpuwhy_bounded_queue INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(gpuwhy_bounded_queue INTERFACE OpenCL::OpenCL)

install(DIRECTORY include/gpuwhy DESTINATION include)
install(TARGETS gpuwhy_bounded_queue EXPORT gpuwhy)
install(EXPORT gpuwhy NAMESPACE gpuwhy:: FILE gpuwhy-targets.cmake DESTINATION share/cmake/gpuwhy)
write_basic_package_version_file(gpuwhy-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/gpuwhy-config.cmake ${PROJECT_BINARY_DIR}/gpuwhy-config-version.cmake
  DESTINATION share/cmake/gpuwhy)
configure_file(cmake/gpuwhy.pc.in gpuwhy.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuwhy.pc DESTINATION share/pkgconfig)
