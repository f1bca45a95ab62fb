add_library(gpuwhy_launch STATIC
  attach/attach.cpp
  attach/boot.cpp
  attach/injection.cpp
  attach/outside_view.cpp
  attach/target.cpp
  attach/traced_thread.cpp
  disk_room.cpp
  environment.cpp
  family.cpp
  file_server.cpp
  held_code.cpp
  held_files.cpp
  job.cpp
  keeper.cpp
  kept_regions.cpp
  launch.cpp
  machine_memory.cpp
  memory_guard.cpp
  monitor.cpp
  pilot.cpp
  probe.cpp
  service.cpp
  signals.cpp)
target_compile_definitions(gpuwhy_launch PRIVATE GPUWHY_PRIVATE_DIR="${GPUWHY_PRIVATE_DIR}")
target_include_directories(gpuwhy_launch SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(gpuwhy_launch PUBLIC gpuwhy_model Threads::Threads ${CMAKE_DL_LIBS})
