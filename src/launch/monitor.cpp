#include "launch/monitor.hpp"

#include <unistd.h>

#include <csignal>

#include "format/atomic_file.hpp"
#include "format/chunk_file.hpp"

namespace gpuwhy::launch {

void Monitor::join_new_recordings() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(recordings_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.ends_with(format::kRawExtension) || seen_.contains(name)) continue;
    auto joined = std::make_unique<Joined>();
    if (!joined->join(entry->path())) continue;  // its header may be on the way
    seen_.insert(name);
    if (!format::is_from_this_boot(joined->header())) continue;
    auto& latest = by_pid_[joined->header().pid];
    if (!latest || latest->header().start_ns < joined->header().start_ns) {
      latest = std::move(joined);
    }
  }
}

void Monitor::sample() {
  join_new_recordings();
  const uint64_t available_kib = machine_.available_kib();
  for (auto entry = by_pid_.begin(); entry != by_pid_.end();) {
    const auto& [pid, recording] = *entry;
    auto memory = format::is_running(recording->header()) ? format::memory_of(pid) : std::nullopt;
    if (memory) {
      memory->available_kib = available_kib;
      recording->write(*memory);
    }
    // One that has ended stays until it is reaped, in case `note_exit` is to be called for it.
    const bool gone = !memory && kill(static_cast<pid_t>(pid), 0) != 0;
    entry = gone ? by_pid_.erase(entry) : std::next(entry);
  }
}

void Monitor::note_exit(uint32_t pid, const format::Exit& exit) {
  join_new_recordings();
  if (const auto ended = by_pid_.extract(pid)) ended.mapped()->write(exit);
}

void Monitor::steer(format::Collection state, format::Steerer by) {
  const auto steering = format::Steering::at(format::now_ns(), state);
  const std::string digits = std::to_string(steering.word);
  format::AtomicFile file(recordings_ / format::kSteeringFile);
  file.write_at(0, digits.data(), digits.size());
  file.commit();
  join_new_recordings();
  for (const auto& [pid, recording] : by_pid_) {
    if (steering.apply_to(recording->header())) recording->write(format::Steer{state, by});
  }
}

std::optional<uint64_t> Monitor::collecting_since_ns() const {
  std::optional<uint64_t> since_ns;
  for (const auto& [pid, recording] : by_pid_) {
    const auto steering = format::Steering::of(recording->header());
    if (steering.word != 0 && steering.state() == format::Collection::kOn) {
      since_ns = std::min(since_ns.value_or(UINT64_MAX), steering.time_ns());
    }
  }
  return since_ns;
}

std::set<uint32_t> Monitor::pids() const {
  std::set<uint32_t> pids;
  for (const auto& entry : by_pid_) pids.insert(entry.first);
  return pids;
}

uint64_t Monitor::cpu_ns() const {
  uint64_t total_ns = 0;
  for (const auto& entry : by_pid_) {
    clockid_t clock{};
    if (clock_getcpuclockid(static_cast<pid_t>(entry.first), &clock) == 0) {
      total_ns += format::clock_ns(clock);
    }
  }
  return total_ns;
}

}  // namespace gpuwhy::launch
