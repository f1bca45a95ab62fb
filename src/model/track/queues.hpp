// Follows each command from its enqueue to its end. A pending command takes 16 bytes here, and 4
// more for each buffer that it holds; a finished one takes none.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "model/track/host_memory.hpp"
#include "model/track/work_log.hpp"

namespace gpuwhy::model {

class Queues {
 public:
  Queues(Process& process, WorkLog& log, Objects& objects, const HostMemory& host)
      : process_(process), log_(log), objects_(objects), host_(host) {}

  // Gives the name of the kernel, and the command's source in the log.
  std::pair<NameId, uint32_t> enqueue(const format::Command& command, const Caller& caller);
  void complete(const format::Completion& completion);
  void drain(const format::QueueDone& record);
  // The program saw this command finish.
  void observe(CommandRef command);
  // Call it when the program has released something.
  void check_deferred();
  void finish();

 private:
  friend struct Stored;

  struct Pending {
    static constexpr uint32_t kFinished = UINT32_MAX;
    uint64_t key;  // twice its number, and 1 more if it is out of view and not timed
    uint32_t source;
    uint32_t buffers_end;  // how many buffers the queue's commands have held up to here, wrapping

    [[nodiscard]] uint64_t number() const { return key >> 1U; }
    [[nodiscard]] bool is_unseen() const { return (key & 1U) != 0; }
  };
  struct Queue {
    std::deque<Pending> commands;
    std::deque<BufferId> buffers;
    uint32_t buffers_dropped = 0;
    std::unordered_map<uint64_t, WorkLog::Ticket> awaiting_times;
    bool out_of_order = false;
    uint64_t pending = 0;
    uint64_t peak = 0;
    uint64_t peak_since_wait = 0;
    bool waited = false;
    uint64_t repeats = 0;
    uint64_t last_end_ns = 0;
  };
  // The memory in use when the number of pending commands last rose through a power of two.
  struct Mark {
    uint64_t pending = 0;
    int64_t driver_bytes = 0;
    int64_t other_bytes = 0;
  };

  void note_pending(Queue& queue, bool is_blocking);
  [[nodiscard]] Mark mark_now() const;
  void retire(Queue& queue, size_t index, Epoch& when);
  void retire_one(Queue& queue, uint64_t number, Epoch& when);
  void retire_through(Queue& queue, uint64_t number, Epoch& when);
  void retire_as_ordered(Queue& queue, uint64_t number, Epoch& when);
  static void drop_finished(Queue& queue);

  Process& process_;
  WorkLog& log_;
  Objects& objects_;
  const HostMemory& host_;
  std::unordered_map<Handle, Queue> queues_;
  std::vector<BufferId> scratch_;

  uint64_t pending_ = 0;
  std::array<Mark, 64> marks_{};
  Mark peak_mark_;
  Mark base_mark_;
  uint64_t next_listing_pending_ = 0;
  uint64_t next_listing_deferred_bytes_ = 0;
};

}  // namespace gpuwhy::model
