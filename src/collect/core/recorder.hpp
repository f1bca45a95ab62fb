// The process's one recorder, shared by every source of events.
//
//   if (Recorder recorder; recorder) recorder.write(now_ns(), Retain{handle});
//
// A Recorder is also the guard against recursion: while one exists, the thread's allocations and
// signal handlers get a false one. So never hold it across a call into a runtime or the program.
#pragma once

#include <atomic>
#include <cstdint>

#include "collect/core/lane.hpp"
#include "format/system.hpp"

namespace gpuwhy::collect {

using format::handle_of;
using format::now_ns;

struct Settings {
  format::HeapMode heap = format::HeapMode::kOff;
  format::TimingMode timing = format::TimingMode::kOff;
};

// Opens the recording if the launcher asked for one. Any thread may call it, any number of times:
// other libraries' constructors can run, and use a GPU, before the collector's.
void start_recording();
// In a forked child, before anything else is recorded.
void restart_recording_after_fork();
const Settings& settings();
bool is_recording();
// False in a child that shares its parent's memory, as after vfork.
bool is_recorded_process();

// Zeroed memory that is counted as gpuwhy's and bypasses the program's heap; null on failure.
void* allocate_pages(size_t bytes);
void free_pages(void* address, size_t bytes);

// Trivial, since libc calls free after thread-local destructors have run.
struct ThreadState {
  Lane* lane;
  uint32_t api_depth;  // how many GPU API calls the thread is inside
  bool recording;
  bool exiting;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState t_thread;

class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  explicit operator bool() const { return lane_ != nullptr; }

  void write(uint64_t time_ns, const auto& record) { lane_->writer().write(time_ns, record); }
  // At the time of the thread's last record, which saves reading the clock.
  void append(const auto& record) { write(0, record); }

  format::StackSlot stack() { return lane_->define_current_stack(); }
  void define(const format::Function& function) { lane_->define(function); }

 private:
  Lane* lane_ = nullptr;
};

inline void record_now(const auto& record) {
  if (Recorder recorder; recorder) recorder.write(now_ns(), record);
}

}  // namespace gpuwhy::collect
