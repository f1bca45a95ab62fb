// The collector is linked twice: to be preloaded, and to be loaded into a running process.
#pragma once

#include <atomic>
#include <cstdint>

// Only the second has it.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char gpuwhy_is_for_attaching;

namespace gpuwhy::collect {

inline bool is_attached() { return &gpuwhy_is_for_attaching != nullptr; }

// Counts the recordings of a process that gpuwhy attaches to. Each must define everything afresh.
inline constinit std::atomic<uint32_t> g_attachment{0};

}  // namespace gpuwhy::collect
