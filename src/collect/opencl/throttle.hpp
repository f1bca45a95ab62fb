// --fix backlog: after an enqueue that fills a queue's window, holds the thread until half of the
// window has run.
//
// A queue may be waiting for something that this thread has yet to do. So a hold polls, and when
// the queue stops moving it lets the thread go and doubles every window. A program therefore gets
// as far ahead as it must after a few such stalls, however often it needs to.
#pragma once

#include <atomic>
#include <cstdint>

namespace gpuwhy::collect::opencl {

class Queue;

// Threads that share a queue may race for its fields, which costs only a worse guess.
class Throttle {
 public:
  // The window, before any stall has stretched it.
  [[nodiscard]] uint64_t window() const;
  void after_enqueue(Queue& queue);

 private:
  // A megabyte or two of commands, and a millisecond of work even where kernels are empty.
  static constexpr uint64_t kFirstWindow = 1024;

  void weigh_buffers(uint64_t pending);
  void hold(Queue& queue, uint64_t limit);
  void give_way(uint32_t stretch, uint64_t stalled_ns);

  std::atomic<uint64_t> chosen_window_{kFirstWindow};
  std::atomic<uint64_t> buffer_bytes_seen_{0};
  std::atomic<uint64_t> buffer_bytes_per_command_{0};
  std::atomic<uint64_t> finished_at_stall_{UINT64_MAX};  // commands, if it has stalled
};

// A pending command keeps its buffers alive, so a loop that creates them gets a shorter window.
void note_buffer_created(uint64_t bytes);

}  // namespace gpuwhy::collect::opencl
