// Tracks each command from its enqueue to its completion, for APIs that let commands pile up.
#pragma once

#include "model/commands/work_log.hpp"
#include "model/memory/host_memory.hpp"

namespace gpuwhy::model {

class Queues {
 public:
  Queues(Process& process, Live::Queues& live, Ledger& ledger, WorkLog& log, Blocks& blocks,
         const HostMemory& host)
      : process_(process), live_(live), ledger_(ledger), log_(log), blocks_(blocks), host_(host) {}

  // The command keeps `blocks` alive until it has finished.
  void enqueue(const format::Command& command, const Ticket& ticket,
               const std::vector<Block*>& blocks, const Caller& caller);
  void complete(const format::Completion& completion);
  void drain(const format::QueueDone& record);
  // The program saw this command finish.
  void observe(Handle queue, uint64_t number);
  // Updates the peak of DeferredMemory. Call it whenever the program has released something.
  void check_deferred();
  // Sets Holding::unfinished_events.
  void count_unfinished(const Live::Handles& handles);
  void note_resident_memory();
  void finish();

 private:
  using Queue = Live::Queue;

  Queue& queue_of(Handle handle);
  [[nodiscard]] std::vector<Share> pending_by_stack() const;
  void note_pending(Queue& queue, bool is_blocking);
  [[nodiscard]] Live::Load load_now() const;
  void retire(Queue& queue, size_t index, Epoch& when);
  void retire_one(Queue& queue, uint64_t number, Epoch& when);
  void retire_through(Queue& queue, uint64_t number, Epoch& when);
  void retire_as_ordered(Queue& queue, uint64_t number, Epoch& when);
  static void drop_finished(Queue& queue);

  Process& process_;
  Live::Queues& live_;
  Ledger& ledger_;
  WorkLog& log_;
  Blocks& blocks_;
  const HostMemory& host_;
  LastFound<ByHandle<Queue>> last_found_;
};

}  // namespace gpuwhy::model
