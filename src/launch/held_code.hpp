// Keeps the program's own executables and libraries open, so that their source lines are known even
// if they are removed or rebuilt before the run ends.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "format/system.hpp"
#include "model/symbols/symbol_store.hpp"

namespace gpuwhy::launch {

class HeldCode {
 public:
  // Takes those that the process has loaded.
  void hold_for(uint32_t pid);
  // It must not outlive this. Any thread may call it.
  [[nodiscard]] model::EarlierFiles earlier_files() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, uint64_t>, format::Descriptor> files_;  // by path and inode
};

}  // namespace gpuwhy::launch
