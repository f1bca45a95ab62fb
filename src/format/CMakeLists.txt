# The half that also runs inside the traced process, so it has no dependencies and no exceptions.
add_library(gpuwhy_writer STATIC
  executable.cpp run_control.cpp run_link.cpp spare_chunks.cpp system.cpp writer.cpp)
target_link_libraries(gpuwhy_writer PUBLIC gpuwhy_options)
target_compile_options(gpuwhy_writer PRIVATE -fno-exceptions -fvisibility=hidden)
set_target_properties(gpuwhy_writer PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)

add_library(gpuwhy_format STATIC
  atomic_file.cpp chunk_file.cpp fmt_once.cpp liveness.cpp pack.cpp reader.cpp recycler.cpp)
set_source_files_properties(fmt_once.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(gpuwhy_format SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gpuwhy_format PUBLIC gpuwhy_writer PkgConfig::zstd)
