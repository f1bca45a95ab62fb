#include "launch/monitor.hpp"

#include <unistd.h>

#include <csignal>

#include "format/liveness.hpp"

namespace gpuwhy::launch {

uint32_t Monitor::Joined::pid() const {
  return format::is_from_this_namespace(header()) ? header().pid : held_->pid.load();
}

bool Monitor::Joined::is_running() const {
  return format::liveness_of(held_->path(), header()) == format::Liveness::kRunning;
}

void Monitor::join_new_recordings() {
  files_.hold_unannounced();
  const HeldFiles::Files files = files_.all();
  std::erase_if(seen_, [&](const std::string& name) { return !files.contains(name); });
  for (const auto& [name, held] : files) {
    if (!name.ends_with(format::kRawExtension) || seen_.contains(name)) continue;
    auto joined = std::make_unique<Joined>(held);
    if (!joined->join()) continue;  // its header may be on the way
    seen_.insert(name);
    if (format::is_from_this_boot(joined->header())) without_pid_.push_back(std::move(joined));
  }
  for (auto& joined : std::exchange(without_pid_, {})) {
    if (const uint32_t pid = joined->pid(); pid == 0) {
      if (joined->is_running()) without_pid_.push_back(std::move(joined));
    } else if (auto& latest = by_pid_[pid];
               !latest || latest->header().start_ns < joined->header().start_ns) {
      latest = std::move(joined);
    }
  }
}

void Monitor::sample() {
  join_new_recordings();
  const uint64_t available_kib = machine_.available_kib();
  for (auto entry = by_pid_.begin(); entry != by_pid_.end();) {
    const auto& [pid, recording] = *entry;
    const bool is_the_same = format::start_ticks_of(pid) == recording->header().start_ticks;
    auto memory = is_the_same ? format::memory_of(pid) : std::nullopt;
    if (memory) {
      memory->available_kib = available_kib;
      memory->collector_kib = recording->collector_bytes() / 1024;
      recording->write(*memory);
      if (recording->is_due_for_a_look()) code_.hold_for(pid);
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
  control_.steering = steering.word;
  join_new_recordings();
  const auto apply_to = [&](Joined& recording) {
    if (steering.apply_to(recording.header())) recording.write(format::Steer{state, by});
  };
  for (const auto& entry : by_pid_) apply_to(*entry.second);
  for (const auto& recording : without_pid_) apply_to(*recording);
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

uint64_t Monitor::collector_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [pid, recording] : by_pid_) {
    bytes += recording->is_running() ? recording->collector_bytes() : 0;
  }
  return bytes;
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
