# No unity build: each file chooses which libc declarations it sees, and defines hooks that other
# files call.
set(CMAKE_UNITY_BUILD OFF)

add_library(gpuwhy_collect_options INTERFACE)
target_link_libraries(gpuwhy_collect_options INTERFACE gpuwhy_writer Threads::Threads ${CMAKE_DL_LIBS})
# Hooks take their types from libc's declarations, whose attributes do not carry over.
target_compile_options(gpuwhy_collect_options INTERFACE
  -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-plt -Wno-ignored-attributes)

# The code that tests can link without being hooked themselves.
add_library(gpuwhy_collect_core STATIC
  core/api_call.cpp
  core/clock.cpp
  core/fingerprint.cpp
  core/frame_rule.cpp
  core/kernel_watch.cpp
  core/lane.cpp
  core/loaded_module.cpp
  core/object_at.cpp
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
  host/faults.cpp
  host/running_threads.cpp
  host/sampling.cpp
  host/thread_status.cpp
  host/threads.cpp
  host/timers.cpp
  host/watcher.cpp)
target_include_directories(gpuwhy_collect_core SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(gpuwhy_collect_core PRIVATE gpuwhy_collect_options)

# All the rest that needs no CUDA toolkit.
add_library(gpuwhy_collect_sources OBJECT
  core/surroundings.cpp
  cuda/injection.cpp
  heap/heap.cpp
  heap/malloc_hooks.cpp
  heap/mmap_hooks.cpp
  heap/new_hooks.cpp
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
  markers/markers.cpp
  opencl/commands.cpp
  opencl/dispatch.cpp
  opencl/earlier_objects.cpp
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
  opencl/waits.cpp)
# The code for the preloaded collector only, and then that for the attaching collector only.
add_library(gpuwhy_collect_preloaded OBJECT
  core/exec_hooks.cpp
  core/wait_hooks.cpp
  host/thread_hooks.cpp
  libraries/script_error.cpp
  markers/itt.cpp
  markers/nvtx.cpp
  openmp/client.cpp
  openmp/construct.cpp
  openmp/declared.cpp
  openmp/device_memory.cpp
  openmp/gcc.cpp
  openmp/host_changes.cpp
  openmp/llvm.cpp
  openmp/setup.cpp
  process_hooks.cpp
  regions.cpp)
add_library(gpuwhy_collect_attached OBJECT attach/imports.cpp attach/modules.cpp attach/session.cpp)
target_compile_definitions(gpuwhy_collect_attached PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
if(GPUWHY_CUDA_INCLUDES)
  add_library(gpuwhy_collect_cuda OBJECT
    cuda/assertions.cpp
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
foreach(part sources preloaded attached)
  target_include_directories(gpuwhy_collect_${part} SYSTEM PRIVATE
    ${OpenCL_INCLUDE_DIRS} ${GPUWHY_LEVEL_ZERO_INCLUDE_DIR})
  target_link_libraries(gpuwhy_collect_${part} PRIVATE gpuwhy_collect_options)
endforeach()

# Links a collector with one of the two parts for CUDA, where the gpuwhy under `prefix` will find it.
function(gpuwhy_add_collector name cuda_part prefix)
  cmake_parse_arguments(PARSE_ARGV 3 for ATTACHING "" "")
  set(entry preloaded)
  set(file gpuwhy_collector)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  if(for_ATTACHING)
    set(entry attached)
    set(file gpuwhy_attach)
    set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/attach/exports.map)
  endif()
  add_library(${name} MODULE $<TARGET_OBJECTS:gpuwhy_collect_sources>
    $<TARGET_OBJECTS:gpuwhy_collect_${entry}> $<TARGET_OBJECTS:${cuda_part}>)
  target_link_libraries(${name} PRIVATE gpuwhy_collect_core gpuwhy_collect_options)
  # It brings no library but libc into the process: a second libstdc++ breaks conda's runtimes.
  target_link_options(${name} PRIVATE
    -static-libstdc++ -static-libgcc
    LINKER:--version-script=${exports},--exclude-libs=ALL,--as-needed,-z,now,-z,defs,-z,nodelete)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME ${file}
    LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${prefix}/${GPUWHY_PRIVATE_DIR})
endfunction()

set(cuda_part gpuwhy_collect_no_cuda)
if(GPUWHY_CUDA_INCLUDES)
  set(cuda_part gpuwhy_collect_cuda)
endif()
gpuwhy_add_collector(gpuwhy_collector ${cuda_part} ${PROJECT_BINARY_DIR})
gpuwhy_add_collector(gpuwhy_attach ${cuda_part} ${PROJECT_BINARY_DIR} ATTACHING)
install(TARGETS gpuwhy_collector gpuwhy_attach LIBRARY DESTINATION ${GPUWHY_PRIVATE_DIR})
