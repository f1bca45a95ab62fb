// What the test driver's tables are made with.
#pragma once

#include "device.hpp"

namespace fake {

constexpr ze_device_uuid_t kUuid{{0x86, 0x80, 0xd5, 0x0b}};

inline Device& device() {
  static auto* const only = new Device;
  return *only;
}

template <class T>
T& as(auto* handle) {
  require(handle != nullptr, "a handle is not null");
  return *reinterpret_cast<T*>(handle);
}

template <class Handle>
void give(Handle* result, auto* object) {
  *result = reinterpret_cast<Handle>(object);
}

// Makes a lambda, which may return nothing, into an entry of a table.
template <class Body, class... Arguments>
void set(ze_result_t (*&entry)(Arguments...), Body /*body*/) {
  entry = [](Arguments... arguments) {
    const std::lock_guard lock(device().mutex);
    device().advance();
    if constexpr (std::is_void_v<decltype(Body{}(arguments...))>) {
      Body{}(arguments...);
      return ZE_RESULT_SUCCESS;
    } else {
      return Body{}(arguments...);
    }
  };
}

void append(ze_command_list_handle_t handle, Command command, ze_event_handle_t signal,
            uint32_t count = 0, ze_event_handle_t* waits = nullptr);

// The rest are in metrics.cpp.
uint32_t peak_bytes_per_ns();
void count_kernel(const std::string& name, uint64_t duration_ns);

}  // namespace fake
