#include "launch/machine_memory.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "format/system.hpp"

namespace gpuwhy::launch {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kNoLimitBytes = uint64_t{1} << 60U;  // version 1 writes "none" as a huge number

uint64_t number_in(const fs::path& file, std::string_view key) {
  std::array<char, 4096> buffer{};
  return format::number_after(format::read_into(file.c_str(), buffer), key);
}

}  // namespace

MachineMemory::MachineMemory(fs::path root) : root_(std::move(root)) {
  std::ifstream groups(root_ / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool version_2 = line.starts_with("0::");
    const size_t slash = line.find(":/");
    if (slash == std::string::npos || (!version_2 && line.find(":memory:") == std::string::npos)) {
      continue;
    }
    const fs::path mount = root_ / (version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (fs::path group = line.substr(slash + 2);; group = group.parent_path()) {
      const uint64_t bytes =
          number_in(mount / group / (version_2 ? "memory.max" : "memory.limit_in_bytes"), "");
      // Only anonymous memory counts as used, since the page cache gives way.
      if (bytes > 0 && bytes < kNoLimitBytes) {
        limits_.push_back(
            {bytes, mount / group / "memory.stat", version_2 ? "anon " : "total_rss "});
      }
      if (!group.has_relative_path()) break;
    }
  }
}

uint64_t MachineMemory::available_kib() const {
  uint64_t kib = number_in(root_ / "proc/meminfo", "MemAvailable:");
  for (const Limit& limit : limits_) {
    const uint64_t used_bytes = std::min(number_in(limit.statistics, limit.usage_key), limit.bytes);
    kib = std::min(kib, (limit.bytes - used_bytes) / 1024);
  }
  return kib;
}

}  // namespace gpuwhy::launch
