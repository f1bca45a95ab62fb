// gpuwhy adopts orphans, so its descendants are all that the command has started, traced or not.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

namespace gpuwhy::launch {

// Without the strangers and theirs.
std::vector<uint32_t> descendants(const std::set<uint32_t>& strangers);
bool is_descendant(uint32_t pid);
bool has_descendants();

}  // namespace gpuwhy::launch
