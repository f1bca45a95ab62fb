add_library(gpuwhy_diagnose STATIC
  allocation_failed.cpp
  api_error.cpp
  device_leak.cpp
  diagnose.cpp
  handle_leak.cpp
  host_leak.cpp
  queue_backlog.cpp
  support/advice.cpp
  support/curve.cpp
  support/growth.cpp
  support/leaks.cpp
  support/plots.cpp
  support/units.cpp)
target_link_libraries(gpuwhy_diagnose PUBLIC gpuwhy_model)
