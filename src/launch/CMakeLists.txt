add_library(gpuwhy_launch STATIC
  environment.cpp
  launch.cpp
  machine_memory.cpp
  monitor.cpp
  signals.cpp)
target_compile_definitions(gpuwhy_launch PRIVATE GPUWHY_PRIVATE_DIR="${GPUWHY_PRIVATE_DIR}")
target_link_libraries(gpuwhy_launch PUBLIC gpuwhy_format)
