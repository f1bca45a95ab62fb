// Sets the clocks of a job's hosts side by side. A file server stamps files with its own time, so
// each rank compares its clock with that when it makes its folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy::model {

class ResultFolder;

// That moment by the clock that stamps the file, which it touches. Nothing if that is too coarse or
// too slow to tell.
std::optional<uint64_t> by_clock_of(const std::filesystem::path& file, uint64_t unix_ns);

class HostClocks {
 public:
  HostClocks() = default;
  explicit HostClocks(const std::vector<ResultFolder>& folders);

  // Since the first of the results was started, which is the zero of a timeline.
  [[nodiscard]] uint64_t since_start(const std::string& host, uint64_t unix_ns) const;
  // Of each host whose clock is set apart from that of its job's first host.
  [[nodiscard]] const std::map<std::string, int64_t>& leads_ns() const { return leads_ns_; }

 private:
  uint64_t start_unix_ns_ = 0;
  std::map<std::string, int64_t> leads_ns_;
};

}  // namespace gpuwhy::model
