#include "model/host_clocks.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "format/system.hpp"
#include "model/run.hpp"

namespace gpuwhy::model {
namespace {

// A file's time moves in ticks of up to 10 ms, and the server's answer may take this long too.
constexpr int64_t kSlowestAnswerNs = 10'000'000;
constexpr int64_t kLeastLeadNs = 25'000'000;

}  // namespace

std::optional<uint64_t> by_clock_of(const std::filesystem::path& file, uint64_t unix_ns) {
  const uint64_t before_ns = format::clock_ns(CLOCK_REALTIME);
  const bool is_touched = utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0;
  const uint64_t answer_ns = format::clock_ns(CLOCK_REALTIME) - before_ns;
  struct stat about {};
  // Lustre, among others, keeps whole seconds.
  if (!is_touched || answer_ns > kSlowestAnswerNs || stat(file.c_str(), &about) != 0 ||
      about.st_mtim.tv_nsec == 0)
    return std::nullopt;
  const uint64_t stamp_ns = uint64_t{1'000'000'000} * about.st_mtim.tv_sec + about.st_mtim.tv_nsec;
  return unix_ns + stamp_ns - (before_ns + answer_ns / 2);
}

HostClocks::HostClocks(const std::vector<ResultFolder>& folders)
    : start_unix_ns_(start_unix_ns_of(folders)) {
  for (const ResultFolder& folder : folders) {
    std::map<std::string, int64_t> over_server_ns;
    size_t unreadable = 0;
    for (const ResultFolder& rank : folder.ranks(unreadable)) {
      const Manifest& manifest = rank.manifest();
      if (manifest.start_by_folder_ns)
        over_server_ns.try_emplace(
            manifest.host,
            static_cast<int64_t>(manifest.start_unix_ns - *manifest.start_by_folder_ns));
    }
    const auto first = over_server_ns.find(folder.manifest().host);
    if (first == over_server_ns.end()) continue;
    for (const auto& [host, ns] : over_server_ns) {
      const auto lead_ns =
          static_cast<int64_t>(static_cast<uint64_t>(ns) - static_cast<uint64_t>(first->second));
      if (lead_ns >= kLeastLeadNs || lead_ns <= -kLeastLeadNs) leads_ns_[host] = lead_ns;
    }
  }
}

uint64_t HostClocks::since_start(const std::string& host, uint64_t unix_ns) const {
  if (const auto lead = leads_ns_.find(host); lead != leads_ns_.end())
    unix_ns -= static_cast<uint64_t>(lead->second);
  return unix_ns - std::min(unix_ns, start_unix_ns_);
}

}  // namespace gpuwhy::model
