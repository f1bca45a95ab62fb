# A file here chooses which of libc's declarations it sees, and defines hooks that others call.
set(CMAKE_UNITY_BUILD OFF)

add_library(gpuwhy_collect_options INTERFACE)
target_link_libraries(gpuwhy_collect_options INTERFACE gpuwhy_writer)
# Hooks take their types from libc's declarations, whose attributes do not carry over.
target_compile_options(gpuwhy_collect_options INTERFACE
  -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-plt -Wno-ignored-attributes)

# What can be tested without hooking the test itself.
add_library(gpuwhy_collect_core STATIC
  core/api_call.cpp
  core/clock.cpp
  core/fingerprint.cpp
  core/frame_rule.cpp
  core/kernel_watch.cpp
  core/lane.cpp
  core/loaded_module.cpp
  core/page_protection.cpp
  core/peek.cpp
  core/python/cycles.cpp
  core/python/frames.cpp
  core/python/line_table.cpp
  core/python/sampled_frames.cpp
  core/python/strings.cpp
  core/recent_stacks.cpp
  core/recorder.cpp
  core/redirect.cpp
  core/unwinder.cpp
  heap/address_set.cpp
  heap/young_blocks.cpp
  host/sampling.cpp
  host/thread_status.cpp
  host/threads.cpp
  host/timers.cpp
  host/watcher.cpp)
target_include_directories(gpuwhy_collect_core SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(gpuwhy_collect_core PRIVATE gpuwhy_collect_options)

# All the rest that needs no CUDA toolkit.
add_library(gpuwhy_collect_sources OBJECT
  core/exec_hooks.cpp
  core/surroundings.cpp
  core/wait_hooks.cpp
  cuda/injection.cpp
  heap/heap.cpp
  heap/malloc_hooks.cpp
  heap/mmap_hooks.cpp
  heap/new_hooks.cpp
  host/thread_hooks.cpp
  level_zero/card.cpp
  level_zero/commands.cpp
  level_zero/counters.cpp
  level_zero/devices.cpp
  level_zero/errors.cpp
  level_zero/events.cpp
  level_zero/memory.cpp
  level_zero/metrics.cpp
  level_zero/queues.cpp
  level_zero/tracer.cpp
  libraries/torch.cpp
  markers/itt.cpp
  markers/markers.cpp
  markers/nvtx.cpp
  opencl/commands.cpp
  opencl/dispatch.cpp
  opencl/errors.cpp
  opencl/includes.cpp
  opencl/loader.cpp
  opencl/objects.cpp
  opencl/obstacles.cpp
  opencl/programs.cpp
  opencl/queue.cpp
  opencl/queue_calls.cpp
  opencl/queue_table.cpp
  opencl/throttle.cpp
  opencl/unified_memory.cpp
  opencl/waits.cpp
  openmp/client.cpp
  openmp/construct.cpp
  openmp/declared.cpp
  openmp/device_memory.cpp
  openmp/gcc.cpp
  openmp/llvm.cpp
  openmp/setup.cpp
  process_hooks.cpp
  regions.cpp)
if(GPUWHY_CUDA_INCLUDES)
  add_library(gpuwhy_collect_cuda OBJECT
    cuda/calls.cpp
    cuda/card.cpp
    cuda/contexts.cpp
    cuda/counters.cpp
    cuda/errors.cpp
    cuda/event_timing.cpp
    cuda/gate.cpp
    cuda/graphs.cpp
    cuda/guest.cpp
    cuda/handles.cpp
    cuda/idle.cpp
    cuda/kernels.cpp
    cuda/launches.cpp
    cuda/libraries.cpp
    cuda/memory.cpp
    cuda/migrations.cpp
    cuda/pool_errors.cpp
    cuda/subscription.cpp
    cuda/timing.cpp
    cuda/transfers.cpp
    cuda/waits.cpp
    cuda/wrappers.cpp)
  if(EXISTS ${GPUWHY_CUPTI_INCLUDE_DIR}/cupti_range_profiler.h)
    target_sources(gpuwhy_collect_cuda PRIVATE cuda/range_profiler.cpp)
  else()
    target_sources(gpuwhy_collect_cuda PRIVATE cuda/no_range_profiler.cpp)
  endif()
  target_include_directories(gpuwhy_collect_cuda SYSTEM PRIVATE ${GPUWHY_CUDA_INCLUDES})
  target_link_libraries(gpuwhy_collect_cuda PRIVATE gpuwhy_collect_options)
endif()
add_library(gpuwhy_collect_no_cuda OBJECT EXCLUDE_FROM_ALL cuda/left_out.cpp)
target_link_libraries(gpuwhy_collect_no_cuda PRIVATE gpuwhy_collect_options)
target_include_directories(gpuwhy_collect_sources SYSTEM PRIVATE
  ${OpenCL_INCLUDE_DIRS} ${GPUWHY_LEVEL_ZERO_INCLUDE_DIR})
target_link_libraries(gpuwhy_collect_sources PRIVATE gpuwhy_collect_options)

# Links a collector with one of the two parts for CUDA, where the gpuwhy under `prefix` will find it.
function(gpuwhy_add_collector name cuda_part prefix)
  add_library(${name} MODULE $<TARGET_OBJECTS:gpuwhy_collect_sources> $<TARGET_OBJECTS:${cuda_part}>)
  target_link_libraries(${name} PRIVATE gpuwhy_collect_core gpuwhy_collect_options)
  # It brings no library but libc into the process: a second libstdc++ breaks conda's runtimes.
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  target_link_options(${name} PRIVATE
    -static-libstdc++ -static-libgcc
    LINKER:--version-script=${exports},--exclude-libs=ALL,--as-needed,-z,now,-z,defs,-z,nodelete)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME gpuwhy_collector
    LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${prefix}/${GPUWHY_PRIVATE_DIR})
endfunction()

if(GPUWHY_CUDA_INCLUDES)
  gpuwhy_add_collector(gpuwhy_collector gpuwhy_collect_cuda ${PROJECT_BINARY_DIR})
else()
  gpuwhy_add_collector(gpuwhy_collector gpuwhy_collect_no_cuda ${PROJECT_BINARY_DIR})
endif()
install(TARGETS gpuwhy_collector LIBRARY DESTINATION ${GPUWHY_PRIVATE_DIR})
