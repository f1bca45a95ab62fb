// Hashes by which the analysis tells that the same code was built, or the same data sent, again.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "format/records.hpp"

namespace gpuwhy::collect {

// Never 0.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

inline std::string_view bytes_at(const void* address, size_t size) {
  return {static_cast<const char*>(address), size};
}

struct HostData {
  const void* address;
  uint64_t bytes;
  bool may_be_unreadable = false;
};

// Whether data of that size is to be read now.
bool is_compared(uint64_t bytes);
// For such data. It gives 0 if the data cannot be read.
uint64_t sample_hash_of(const HostData& data);

// For an upload that the driver has accepted. It gives nothing for a small one, or while paused.
std::optional<format::Upload> describe_upload(const HostData& data, format::Handle target,
                                              uint64_t offset = 0);

}  // namespace gpuwhy::collect
