// A Level Zero device for tests, which runs under the real loader. It aborts when a caller breaks a
// rule of the specification.
//
// Its clock is the host's at 20 MHz, and wraps. A command starts when the one before it has ended
// and its events are signalled. A kernel takes the time that its module gives it, and a copy 1 ns
// for 10 bytes, or for 5 if the host's memory is not pinned. It has no thread: every call first
// does what is due.
#pragma once

#include <level_zero/ze_api.h>

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace fake {

inline constexpr uint64_t kTickNs = 50;
inline constexpr uint32_t kValidBits = 27;  // 6.7 s
inline constexpr uint64_t kMemoryBytes = uint64_t{1} << 30U;

void require(bool holds, const char* rule);
uint64_t now_ns();
uint64_t ticks_at(uint64_t time_ns);

struct Context {
  int pools = 0;
};

struct Pool {
  Context* context;
  ze_event_pool_desc_t description;
  std::set<uint32_t> taken;
  bool counts = false;  // Its one event is based on a counter.
};

struct Event {
  Pool* pool = nullptr;  // none for a fence
  uint32_t index = 0;
  int users = 0;  // commands that have not ended
  bool is_signalled = false;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

struct Command {
  uint64_t duration_ns = 0;
  std::function<void()> effect;
  Event* signal = nullptr;
  std::vector<Event*> waits;
  uint64_t submitted_ns = 0;
  std::array<char, 512> packet{};  // so that a backlog costs memory, as in a real driver
};

struct Queue {
  Context* context = nullptr;
  bool is_immediate = false;
  bool is_synchronous = false;
  bool is_closed = false;
  bool is_capturing = false;
  int executions = 0;  // of a regular list, that have not ended
  std::deque<Command> commands;
  uint64_t free_ns = 0;
};

class Device {
 public:
  void submit(Queue& queue, Command command);
  void advance();
  // The mutex is held, and given up meanwhile.
  ze_result_t wait_until(const std::function<bool()>& is_done, uint64_t timeout_ns);
  [[nodiscard]] ze_memory_type_t type_of(const void* pointer) const;
  [[nodiscard]] bool is_idle() const { return busy_.empty(); }

  uint64_t effect_ns = 0;  // when the command ended whose effect is being had
  std::mutex mutex;
  std::map<const char*, std::pair<size_t, ze_memory_type_t>> blocks;
  uint64_t used_bytes = 0;

 private:
  std::set<Queue*> busy_;
};

}  // namespace fake
