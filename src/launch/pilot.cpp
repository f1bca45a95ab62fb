#include "launch/pilot.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <thread>
#include <utility>

#include "format/atomic_file.hpp"
#include "format/error.hpp"

namespace gpuwhy::launch {
namespace {

namespace fs = std::filesystem;
using format::Collection;
using format::now_ns;
using format::Steerer;

constexpr const char* kRequestName = "request";
constexpr uint64_t kRequestIntervalNs = 50'000'000;
constexpr uint64_t kPatienceNs = 5'000'000'000;

}  // namespace

Pilot::Pilot(const fs::path& recordings, const Settings& settings, uint64_t start_ns,
             Monitor& monitor)
    : request_(recordings / kRequestName), monitor_(monitor), duration_ns_(settings.duration_ns) {
  if (settings.delay_ns) resume_ns_ = start_ns + *settings.delay_ns;
  if (duration_ns_ && !settings.delay_ns && !settings.start_paused) {
    stop_ns_ = start_ns + *std::exchange(duration_ns_, std::nullopt);
  }
}

// Removing the file says that it has been done.
void Pilot::take_request() {
  std::array<char, 16> buffer{};
  const std::string_view request = format::read_into(request_.c_str(), buffer);
  if (request.empty()) return;
  monitor_.steer(request == "resume" ? Collection::kOn : Collection::kPaused, Steerer::kCommand);
  resume_ns_.reset();
  std::error_code ignored;
  fs::remove(request_, ignored);
}

uint64_t Pilot::tend() {
  const uint64_t time_ns = now_ns();
  if (time_ns >= next_look_ns_) {
    take_request();
    next_look_ns_ = time_ns + kRequestIntervalNs;
  }
  if (resume_ns_ && time_ns >= *resume_ns_) {
    resume_ns_.reset();
    monitor_.steer(Collection::kOn, Steerer::kTimer);
  }
  if (const auto since_ns = duration_ns_ ? monitor_.collecting_since_ns() : std::nullopt) {
    stop_ns_ = *since_ns + *std::exchange(duration_ns_, std::nullopt);
  }
  if (stop_ns_ && time_ns >= *stop_ns_) {
    stop_ns_.reset();
    monitor_.steer(Collection::kStopped, Steerer::kTimer);
  }
  return std::min({next_look_ns_, resume_ns_.value_or(UINT64_MAX), stop_ns_.value_or(UINT64_MAX)});
}

size_t request_steering(const std::vector<fs::path>& folders, Collection state) {
  const std::string_view request = state == Collection::kOn ? "resume" : "pause";
  std::vector<fs::path> waiting;
  for (const fs::path& folder : folders) {
    format::AtomicFile file(waiting.emplace_back(folder / kRequestName));
    file.write_at(0, request.data(), request.size());
    if (!file.commit())
      throw Error(fmt::format("cannot write in {}: {}", folder.string(), strerror(errno)));
  }
  std::error_code ignored;
  for (const uint64_t until_ns = now_ns() + kPatienceNs; !waiting.empty() && now_ns() < until_ns;) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kRequestIntervalNs / 5));
    std::erase_if(waiting, [&](const fs::path& path) { return !fs::exists(path, ignored); });
  }
  for (const fs::path& path : waiting) fs::remove(path, ignored);
  return folders.size() - waiting.size();
}

}  // namespace gpuwhy::launch
