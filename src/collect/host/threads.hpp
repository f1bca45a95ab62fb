// The threads that are sampled.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect::host {

struct SampledThread {
  std::atomic<bool> is_taken;
  void* (*start)(void*);
  void* argument;
  void* signal_stack;  // stays with this slot, for the next thread

  // These do not change while `tid` is set, which is from the thread's start to its end.
  std::atomic<uint32_t> tid;
  std::atomic<pthread_t> handle;
  std::atomic<const ThreadState*> state;
  std::atomic<uint64_t> start_ns;

  // These belong to the signal handler.
  int timer;  // -1 if it has none
  uint64_t period_ns;
  std::atomic<uint64_t> sampled_cpu_ns;          // the watcher may advance it
  std::atomic<uint64_t> unsampled_core_wait_ns;  // the watcher adds to it
};

// Threads beyond this number are not sampled.
inline constexpr size_t kMostThreads = 1024;

// The slots up to the highest one that has ever been taken.
std::span<SampledThread> thread_places();
// Returns null if no slot is free.
SampledThread* take_thread_place();
// The number of slots that are taken.
uint32_t count_threads();
void free_thread_place(SampledThread& place);

// How much of a thread's time a sample stands for. It is longer in an old process, and for the
// threads of a large pool, so that the cost and the recording stay small.
uint64_t sampling_period_ns(bool is_main_or_uses_gpu);

}  // namespace gpuwhy::collect::host
