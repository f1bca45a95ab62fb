// Follows work on streams, launched one command at a time or as graphs, and gives it its times.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "model/track/device_memory.hpp"
#include "model/track/failures.hpp"
#include "model/track/host_memory.hpp"
#include "model/track/work_log.hpp"

namespace gpuwhy::model {

class Streams {
 public:
  Streams(Process& process, const Objects& objects, WorkLog& log, DeviceMemory& memory,
          HostMemory& host, Failures& failures)
      : process_(process),
        objects_(objects),
        log_(log),
        memory_(memory),
        host_(host),
        failures_(failures) {}

  // Gives its source in the log: for a graph, that of its last command.
  std::optional<uint32_t> run(const format::StreamCommand& command, const Caller& caller);
  void change(const format::GraphNode& record);
  void time(const format::Timing& timing);
  void finish();

 private:
  friend struct Stored;

  struct Node {
    Handle handle;
    format::Operation operation;  // without its pointers
    std::vector<uint64_t> pointers;
    bool enabled = true;
  };
  struct Call {
    WorkLog::Ticket first;
    uint32_t commands = 0;  // whose times are still to come
  };
  // Times come late. So for each timed command, this keeps how many untimed ones came just before
  // it.
  struct Awaited {
    uint64_t untimed = 0;
    std::deque<uint64_t> untimed_before;
  };

  std::optional<uint32_t> run(format::Operation operation, const format::StreamCommand& command,
                              const Caller& caller);

  Process& process_;
  const Objects& objects_;
  WorkLog& log_;
  DeviceMemory& memory_;
  HostMemory& host_;
  Failures& failures_;
  std::unordered_map<Handle, std::vector<Node>> graphs_;
  std::unordered_map<uint32_t, Awaited> awaited_;  // by work
  std::unordered_map<uint64_t, Call> calls_;       // by number
};

}  // namespace gpuwhy::model
