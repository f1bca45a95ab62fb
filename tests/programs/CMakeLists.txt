# Tests expect the names of these files in stacks.
set(CMAKE_UNITY_BUILD OFF)

foreach(name bounded corners counts_signals endings endless errors every_device host_memory loads_opencl long_run
    main_leaves objects pressure reported_opencl throttled tour uploads)
  gpuwhy_add_traced_program(${name} ${name}.c)
endforeach()
gpuwhy_add_traced_program(containers containers.cpp)

gpuwhy_add_traced_program(awkward awkward/scenarios.c)
gpuwhy_add_traced_program(operators awkward/operators.cpp)
foreach(plugin leaky tidy)
  add_library(${plugin}_plugin MODULE awkward/plugin.c)
  target_compile_options(${plugin}_plugin PRIVATE -g -fno-builtin-malloc)
  add_dependencies(awkward ${plugin}_plugin)
endforeach()
target_compile_definitions(leaky_plugin PRIVATE LEAKS)

add_library(vendor SHARED vendor.c)
target_include_directories(vendor PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(vendor PRIVATE OpenCL::OpenCL)
target_link_options(vendor PRIVATE -s)
target_link_libraries(host_memory PRIVATE vendor)
set_target_properties(host_memory PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

if(GPUWHY_CUDA_INCLUDES)
  add_library(fake_cuda SHARED fake_cuda/driver.cpp fake_cuda/objects.cpp fake_cuda/pending.cpp
    fake_cuda/plugin_needs.cpp)
  add_library(fake_cupti SHARED fake_cuda/cupti.cpp)
  if(EXISTS ${GPUWHY_CUPTI_INCLUDE_DIR}/cupti_range_profiler.h)
    target_sources(fake_cupti PRIVATE fake_cuda/range_profiler.cpp)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/toolkit/has_range_profiler "")
  endif()
  target_include_directories(fake_cuda SYSTEM PUBLIC ${GPUWHY_CUDA_INCLUDES})
  target_link_libraries(fake_cupti PRIVATE fake_cuda)
  set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)
  set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY toolkit/lib64)
  foreach(name cuda_driver cuda_objects cuda_waits reported_cuda)
    gpuwhy_add_traced_program(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE fake_cuda)
    add_dependencies(${name} fake_cupti)
  endforeach()
  target_compile_options(cuda_objects PRIVATE -Wno-missing-field-initializers)
endif()

# The tests build these with other compilers. Here they are only listed, for the linter.
add_library(offload_sources OBJECT EXCLUDE_FROM_ALL offload/declared.c offload/regions.c offload/ranks.c
  ${PROJECT_SOURCE_DIR}/examples/flood.c)
target_include_directories(offload_sources SYSTEM PRIVATE /usr/lib/x86_64-linux-gnu/openmpi/include)

find_library(GPUWHY_LEVEL_ZERO_LOADER ze_loader REQUIRED)
add_library(ze_test_driver MODULE level_zero/device.cpp level_zero/driver.cpp level_zero/other_tables.c)
target_compile_options(ze_test_driver PRIVATE -O1)
gpuwhy_add_traced_program(level_zero_scenarios level_zero/scenarios.c)
target_compile_options(level_zero_scenarios PRIVATE -Wno-missing-field-initializers)
target_compile_definitions(level_zero_scenarios PRIVATE _GNU_SOURCE)
target_link_libraries(level_zero_scenarios PRIVATE ${GPUWHY_LEVEL_ZERO_LOADER})

# ITT's static library comes with scripts/install-runtimes.
find_library(GPUWHY_ITT ittnotify HINTS $ENV{GPUWHY_TEST_RUNTIMES}/itt/lib)
if(GPUWHY_ITT)
  cmake_path(GET GPUWHY_ITT PARENT_PATH itt_folder)
  gpuwhy_add_traced_program(markers_itt markers.c)
  add_library(itt_for_julia MODULE julia/itt.c)
  foreach(target markers_itt itt_for_julia)
    target_include_directories(${target} SYSTEM PRIVATE ${itt_folder}/../include)
    target_link_libraries(${target} PRIVATE ${GPUWHY_ITT})
  endforeach()
endif()
find_path(GPUWHY_NVTX nvtx3/nvToolsExt.h HINTS ${GPUWHY_CUDA_INCLUDES})
if(GPUWHY_NVTX)
  gpuwhy_add_traced_program(markers_nvtx markers.c)
  target_compile_definitions(markers_nvtx PRIVATE USE_NVTX)
  target_include_directories(markers_nvtx SYSTEM PRIVATE ${GPUWHY_NVTX})
endif()

# A test builds this against an installation. Here it is only listed, for the linter.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL consumer/in_c.c consumer/in_cpp.cpp
  consumer/regions.c consumer/guards.cpp)
target_link_libraries(consumer_sources PRIVATE gpuwhy::bounded_queue)
