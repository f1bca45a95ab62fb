#include "device.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

namespace fake {
namespace {

bool run_first(Queue& queue, uint64_t time_ns, uint64_t& effect_ns) {
  const Command& command = queue.commands.front();
  uint64_t start_ns = std::max(queue.free_ns, command.submitted_ns);
  for (const Event* event : command.waits) {
    if (!event->is_signalled) return false;
    start_ns = std::max(start_ns, event->end_ns);
  }
  if (start_ns + command.duration_ns > time_ns) return false;
  effect_ns = queue.free_ns = start_ns + command.duration_ns;
  if (command.effect) command.effect();
  if (Event* event = command.signal) {
    const bool has_moved_on = event->pool != nullptr && event->pool->counts && event->users > 1;
    *event = {event->pool, event->index, event->users - 1, !has_moved_on, start_ns, queue.free_ns};
  }
  queue.commands.pop_front();
  return true;
}

}  // namespace

void require(bool holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "against the specification: %s\n", rule);
  abort();
}

uint64_t now_ns() {
  return std::chrono::steady_clock::now().time_since_epoch().count() / kTickNs * kTickNs;
}

// It wraps a few milliseconds after the driver's first use.
uint64_t ticks_at(uint64_t time_ns) {
  static const uint64_t zero_ns = now_ns() + 3'000'000;
  return (time_ns / kTickNs - zero_ns / kTickNs) % (uint64_t{1} << kValidBits);
}

void Device::submit(Queue& queue, Command command) {
  if (Event* event = command.signal) {
    ++event->users;
    if (event->pool != nullptr && event->pool->counts) event->is_signalled = false;
  }
  command.submitted_ns = now_ns();
  queue.commands.push_back(std::move(command));
  busy_.insert(&queue);
}

void Device::advance() {
  const uint64_t time_ns = now_ns();
  for (bool moved = true; std::exchange(moved, false);) {
    for (Queue* queue : busy_) {
      while (!queue->commands.empty() && run_first(*queue, time_ns, effect_ns)) moved = true;
    }
  }
  std::erase_if(busy_, [](const Queue* queue) { return queue->commands.empty(); });
}

ze_result_t Device::wait_until(const std::function<bool()>& is_done, uint64_t timeout_ns) {
  for (const uint64_t start_ns = now_ns(); advance(), !is_done();) {
    if (now_ns() - start_ns >= timeout_ns) return ZE_RESULT_NOT_READY;
    mutex.unlock();
    std::this_thread::yield();
    mutex.lock();
  }
  return ZE_RESULT_SUCCESS;
}

ze_memory_type_t Device::type_of(const void* pointer) const {
  const auto* address = static_cast<const char*>(pointer);
  const auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return ZE_MEMORY_TYPE_UNKNOWN;
  const auto& [start, block] = *std::prev(after);
  return address < start + block.first ? block.second : ZE_MEMORY_TYPE_UNKNOWN;
}

}  // namespace fake
