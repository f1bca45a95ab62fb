#include "launch/memory_guard.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <set>

namespace gpuwhy::launch {
namespace {

using format::now_ns;

// A core fills a few tens of megabytes in this time.
constexpr uint64_t kLookIntervalNs = 10'000'000;
constexpr uint64_t kRestPerWork = 20;

uint64_t number_of(uint32_t pid, const char* file, std::string_view key) {
  std::array<char, 3072> buffer{};
  const std::string path = fmt::format("/proc/{}/{}", pid, file);
  return format::number_after(format::read_into(path.c_str(), buffer), key);
}

// gpuwhy adopts orphans, so these are all that the command has started, traced or not.
std::vector<uint32_t> descendants() {
  std::multimap<uint64_t, uint32_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = static_cast<uint32_t>(strtoul(entry->path().filename().c_str(), nullptr, 10));
    if (pid != 0) children.emplace(number_of(pid, "status", "PPid:"), pid);
  }
  std::vector<uint32_t> found = {static_cast<uint32_t>(getpid())};
  for (size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

// They are stopped first, so that none forks unseen or takes another's end for an error.
void kill_descendants(Monitor& monitor) {
  std::set<uint32_t> stopped;
  for (size_t before = SIZE_MAX; stopped.size() != before;) {
    before = stopped.size();
    for (const uint32_t pid : descendants()) {
      if (stopped.insert(pid).second) kill(static_cast<pid_t>(pid), SIGSTOP);
    }
  }
  monitor.sample();
  for (const uint32_t pid : stopped) kill(static_cast<pid_t>(pid), SIGKILL);
}

}  // namespace

// Forked workers share pages, which their RSS counts again. The true share takes a walk over the
// page tables, so it is asked for only where the sum is too much.
uint64_t MemoryGuard::measure(pid_t program, uint64_t limit_bytes) {
  std::map<uint32_t, uint64_t> rss_bytes;
  if (program != 0) rss_bytes[program] = 0;
  for (const uint32_t pid : monitor_.pids()) rss_bytes[pid] = 0;
  uint64_t sum_bytes = 0;
  for (auto& [pid, bytes] : rss_bytes) sum_bytes += bytes = 1024 * number_of(pid, "status", "VmRSS:");
  if (sum_bytes <= limit_bytes || rss_bytes.size() == 1) return sum_bytes;
  const uint64_t guess_bytes = sum_bytes - std::min(sum_bytes, shared_bytes_);
  const uint64_t start_ns = now_ns();
  if (guess_bytes <= limit_bytes && rss_bytes.size() == sharers_ && start_ns < shared_until_ns_) {
    return guess_bytes;
  }
  uint64_t true_bytes = 0;
  for (const auto& [pid, bytes] : rss_bytes) {
    const uint64_t share_bytes = 1024 * number_of(pid, "smaps_rollup", "Pss:");
    true_bytes += share_bytes != 0 ? share_bytes : 1024 * number_of(pid, "status", "VmRSS:");
  }
  shared_bytes_ = sum_bytes - std::min(sum_bytes, true_bytes);
  sharers_ = rss_bytes.size();
  shared_until_ns_ = now_ns() + kRestPerWork * (now_ns() - start_ns);
  return true_bytes;
}

uint64_t MemoryGuard::tend(pid_t program) {
  if (!limit_bytes_ || stopped_at_bytes_) return UINT64_MAX;
  if (now_ns() < next_look_ns_) return next_look_ns_;
  if (const uint64_t bytes = measure(program, *limit_bytes_); bytes > *limit_bytes_) {
    stopped_at_bytes_ = bytes;
    kill_descendants(monitor_);
  }
  return next_look_ns_ = now_ns() + kLookIntervalNs;
}

}  // namespace gpuwhy::launch
