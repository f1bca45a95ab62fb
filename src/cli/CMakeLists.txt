add_executable(gpuwhy
  console.cpp diff.cpp explain.cpp export.cpp inspect.cpp main.cpp quantities.cpp
  region.cpp report.cpp run.cpp screen.cpp serve.cpp steer.cpp top.cpp)
target_link_libraries(gpuwhy PRIVATE gpuwhy_launch gpuwhy_report CLI11::CLI11)
target_compile_definitions(gpuwhy PRIVATE GPUWHY_COLLECTORS="${GPUWHY_COLLECTORS}"
  GPUWHY_PRIVATE_DIR="${GPUWHY_PRIVATE_DIR}" GPUWHY_HAS_CUDA=$<BOOL:${GPUWHY_CUDA_INCLUDES}>)
add_dependencies(gpuwhy gpuwhy_collector)
# An old-style RPATH also serves the libraries that bundled libraries need, and wins over the
# LD_LIBRARY_PATH that a user has set for the traced program.
target_link_options(gpuwhy PRIVATE -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags)
set_target_properties(gpuwhy PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/../${GPUWHY_PRIVATE_DIR}")
install(TARGETS gpuwhy RUNTIME DESTINATION bin)
