#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace gpuwhy::launch {

// How much more memory the traced program could get. In a batch job or a container, its control
// group's limit comes long before the machine's.
class MachineMemory {
 public:
  // `root` is where /proc and /sys are.
  explicit MachineMemory(std::filesystem::path root = "/");

  [[nodiscard]] uint64_t available_kib() const;

 private:
  struct Limit {
    uint64_t bytes;
    std::filesystem::path group;
    bool is_version_2;
  };

  std::filesystem::path root_;
  std::vector<Limit> limits_;
};

}  // namespace gpuwhy::launch
