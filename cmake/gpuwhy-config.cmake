# OpenCL is not required here: only a project that links gpuwhy::bounded_queue needs it.
if(NOT TARGET OpenCL::OpenCL)
  find_package(OpenCL QUIET)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/gpuwhy-targets.cmake")
