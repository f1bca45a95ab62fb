// Which executable or library is at an address. It takes no lock and does not allocate, so a signal
// handler may ask.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>

namespace gpuwhy::collect {

struct LoadedObject {
  uint64_t start = 0;
  uint64_t end = 0;
  link_map* map = nullptr;               // null if there is no object
  const uint8_t* frame_index = nullptr;  // its .eh_frame_hdr, if it has one
};
LoadedObject object_at(uint64_t address);

// The kernel copies, so that memory which has just been unmapped is no crash. Where a sandbox
// forbids that, the small risk is taken.
bool copy_safely(uint64_t address, void* out, size_t bytes);
template <class T>
std::optional<T> copy_of(const T* address) {
  T value{};
  return copy_safely(reinterpret_cast<uint64_t>(address), &value, sizeof value)
             ? std::optional(value)
             : std::nullopt;
}

// The dynamic linker's list, which another thread may be changing.
void for_each_listed(const auto& visit) {
  constexpr unsigned kMostObjects = 65'536;  // a freed entry may lead in a circle
  link_map* map = _r_debug.r_map;
  for (unsigned count = 0; map != nullptr && count < kMostObjects; ++count) {
    const std::optional<link_map> copy = copy_of(map);
    if (!copy) return;
    visit(map, *copy);
    map = copy->l_next;
  }
}

}  // namespace gpuwhy::collect
