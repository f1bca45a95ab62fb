#pragma once

#include <cstdint>

#include "format/system.hpp"

namespace gpuwhy::launch {

struct DiskRoom {
  uint64_t bytes;
  uint64_t files;
};

// How much more this user can write to the file's disk, within the user's and the group's quotas
// where the kernel tells them. A project's quota is in the free space already.
DiskRoom room_beside(const format::Descriptor& file);

}  // namespace gpuwhy::launch
