// Groups a process's failed calls, and notes what the program did next.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "model/track/device_memory.hpp"
#include "model/track/work_log.hpp"

namespace gpuwhy::model {

class Failures {
 public:
  Failures(Process& process, const StackTable& stacks, const Objects& objects, const WorkLog& log,
           DeviceMemory& memory)
      : process_(process), stacks_(stacks), objects_(objects), log_(log), memory_(memory) {}

  void add(const format::Failure& record, const Caller& caller);
  void note_allocation(StackId stack, uint64_t bytes, MemoryKind kind = {}, Handle result = {});
  void note_command(const format::Operands& operands, NameId kernel) {
    if (!shortages_.empty()) settle_command(operands, kernel);
  }
  void finish();

 private:
  friend struct Stored;

  // How things stood at a group's last failure.
  struct Snapshot {
    NameId kernel{};
    uint64_t commands = 0;
    uint64_t builds = 0;
  };
  // Failures for want of memory, with no success of their sort since.
  struct Shortage {
    size_t group;
    uint64_t calls;
    uint64_t requested_bytes;
    format::Operands operands;
    Handle result;
    bool on_host;
  };

  [[nodiscard]] std::optional<size_t> cause_of(const format::Failure& record) const;
  void take_account(Failure& failure, const format::Failure& record, const Caller& caller);
  void note_shortage(size_t group, const format::Failure& record, const Caller& caller);
  void note_pool_shortage(size_t group, const format::Failure& record, const Caller& caller);
  [[nodiscard]] bool is_retry(StackId stack) const;
  [[nodiscard]] bool makes_up_for_shortage(StackId stack, uint64_t bytes, bool on_host,
                                           Handle result) const;
  void settle(bool retried);
  void settle_command(const format::Operands& operands, NameId kernel);
  [[nodiscard]] uint64_t successful_builds() const;

  Process& process_;
  const StackTable& stacks_;
  const Objects& objects_;
  const WorkLog& log_;
  DeviceMemory& memory_;
  std::map<std::tuple<std::string, std::string, StackId, NameId>, size_t> groups_;
  std::vector<Snapshot> snapshots_;
  std::vector<size_t> roots_;  // for each group, the one that it is an echo of, or itself
  std::map<ObjectKind, size_t> last_to_fail_making_;
  std::vector<Shortage> shortages_;                              // all at one line
  std::map<std::string, std::vector<Shortage>> pool_shortages_;  // by site
  std::optional<size_t> device_fault_;
  Share last_allocation_;
};

}  // namespace gpuwhy::model
