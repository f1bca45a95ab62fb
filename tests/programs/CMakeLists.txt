foreach(name counts_signals endings errors every_device host_memory loads_opencl objects tour)
  gpuwhy_add_traced_program(${name} ${name}.c)
endforeach()
gpuwhy_add_traced_program(containers containers.cpp)

add_library(vendor SHARED vendor.c)
target_include_directories(vendor PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(vendor PRIVATE OpenCL::OpenCL)
target_link_options(vendor PRIVATE -s)
target_link_libraries(host_memory PRIVATE vendor)
set_target_properties(host_memory PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(GPUWHY_CUDA_INCLUDES)
  add_library(fake_cuda SHARED fake_cuda/driver.cpp fake_cuda/plugin_needs.cpp)
  add_library(fake_cupti SHARED fake_cuda/cupti.cpp)
  target_include_directories(fake_cuda SYSTEM PUBLIC ${GPUWHY_CUDA_INCLUDES})
  target_link_libraries(fake_cupti PRIVATE fake_cuda)
  set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)
  set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY toolkit/lib64)
  gpuwhy_add_traced_program(cuda_driver cuda_driver.cpp)
  target_link_libraries(cuda_driver PRIVATE fake_cuda)
  add_dependencies(cuda_driver fake_cupti)
endif()

# The tests build these with other compilers. Here they are only listed, for the linter.
add_library(offload_sources OBJECT EXCLUDE_FROM_ALL offload/regions.c offload/ranks.c
  ${PROJECT_SOURCE_DIR}/examples/flood.c)
target_include_directories(offload_sources SYSTEM PRIVATE /usr/lib/x86_64-linux-gnu/openmpi/include)
