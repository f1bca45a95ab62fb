add_library(gpuwhy_model STATIC
  binary/binary.cpp
  binary/elf_file.cpp
  binary/images.cpp
  binary/regions.cpp
  checkpoint/checkpoint.cpp
  checkpoint/soundness.cpp
  command_pattern.cpp
  condense.cpp
  follower.cpp
  history.cpp
  machine.cpp
  origin.cpp
  process.cpp
  process_builder.cpp
  ranks.cpp
  recordings.cpp
  result_folder.cpp
  run.cpp
  symbols/code_owner.cpp
  symbols/elf_module.cpp
  symbols/jit_dump.cpp
  symbols/stack_table.cpp
  symbols/stack_traits.cpp
  symbols/symbol_store.cpp
  track/card_account.cpp
  track/command_trace.cpp
  track/constructs.cpp
  track/containers.cpp
  track/device_lines.cpp
  track/device_memory.cpp
  track/failures.cpp
  track/host_memory.cpp
  track/mapped_data.cpp
  track/objects.cpp
  track/pace.cpp
  track/queues.cpp
  track/scope.cpp
  track/streams.cpp
  track/timeline.cpp
  track/uploads.cpp
  track/work_log.cpp
  whole_file.cpp)
set_source_files_properties(checkpoint/checkpoint.cpp checkpoint/soundness.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(gpuwhy_model PUBLIC GPUWHY_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpuwhy_model PUBLIC gpuwhy_format nlohmann_json::nlohmann_json PkgConfig::dw)
