add_library(gpuwhy_diagnose STATIC
  allocation_churn.cpp
  allocation_failed.cpp
  api_error.cpp
  autopsy/accounts.cpp
  autopsy/autopsy.cpp
  autopsy/balance.cpp
  autopsy/remedies.cpp
  container_slack.cpp
  device_leak.cpp
  diagnose.cpp
  handle_leak.cpp
  host_leak.cpp
  queue_backlog.cpp
  support/advice.cpp
  support/cuda_terms.cpp
  support/curve.cpp
  support/growth.cpp
  support/leaks.cpp
  support/plots.cpp
  support/pools.cpp
  support/units.cpp
  unused_allocation.cpp)
target_link_libraries(gpuwhy_diagnose PUBLIC gpuwhy_model)
