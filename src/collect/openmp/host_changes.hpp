// Whether the host has changed a mapped array since the last construct that mapped it. Only the
// first runs for each address are compared, and only by a sample of the array.
#pragma once

#include <array>

#include "format/records.hpp"

namespace gpuwhy::collect::openmp {

// Belongs to one construct.
class HostChanges {
 public:
  // Gives the map with kChanged or kUnchanged among its flags, if that is known.
  format::TargetMap compare(format::TargetMap map);
  // For the end of the construct, when its arrays have been copied back.
  void remember() const;

 private:
  static constexpr size_t kMostArrays = 8;
  std::array<format::TargetMap, kMostArrays> arrays_;
  size_t count_ = 0;
};

}  // namespace gpuwhy::collect::openmp
