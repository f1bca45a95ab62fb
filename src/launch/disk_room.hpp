#pragma once

#include <cstdint>

#include "format/system.hpp"

namespace gpuwhy::launch {

// How much more this user can write to the file's disk, within the user's and the group's quotas
// where the kernel tells them. A project's quota is in the free space already.
uint64_t free_bytes_beside(const format::Descriptor& file);

}  // namespace gpuwhy::launch
