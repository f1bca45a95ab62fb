add_library(gpuwhy_index STATIC index/grouping.cpp index/queries.cpp index/reader.cpp index/writer.cpp)
target_link_libraries(gpuwhy_index PUBLIC gpuwhy_report)

# From 0.16 on, the way to give it a stream of one's own differs.
pkg_check_modules(httplib IMPORTED_TARGET cpp-httplib>=0.11 cpp-httplib<0.16 openssl>=3)
if(NOT httplib_FOUND)
  message(STATUS "Left out: gpuwhy serve. It needs cpp-httplib 0.11 to 0.15, and OpenSSL 3.")
  return()
endif()

add_executable(gpuwhy-serve
  access.cpp
  certificate.cpp
  http_server.cpp
  library.cpp
  main.cpp
  routes.cpp
  runs.cpp
  state.cpp)
target_link_libraries(gpuwhy-serve PRIVATE gpuwhy_index PkgConfig::httplib Threads::Threads)
target_link_options(gpuwhy-serve PRIVATE LINKER:--disable-new-dtags)
set_target_properties(gpuwhy-serve PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUWHY_PRIVATE_DIR}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH_USE_LINK_PATH ON
  INSTALL_RPATH "$ORIGIN/serve;$ORIGIN")
install(TARGETS gpuwhy-serve RUNTIME DESTINATION ${GPUWHY_PRIVATE_DIR})
add_dependencies(gpuwhy gpuwhy-serve)
