# Builds a program for gpuwhy to trace: optimised as a user's would be, and with line numbers.
function(gpuwhy_add_traced_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  # The compiler must not remove a malloc whose block is never read, nor a frame that a test expects.
  target_compile_options(${name} PRIVATE
    -g -Wall -Wextra -fno-builtin-malloc -fno-builtin-calloc -fno-optimize-sibling-calls)
  target_link_libraries(${name} PRIVATE gpuwhy::bounded_queue gpuwhy::profile Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:--as-needed)
endfunction()

foreach(example late_out_of_memory monte_carlo nbody)
  gpuwhy_add_traced_program(${example} ${example}.c)
endforeach()
foreach(example blocking_sync device_idle low_occupancy redundant_transfer repeated_build tiny_kernels)
  gpuwhy_add_traced_program(${example} slow/${example}.c)
endforeach()
