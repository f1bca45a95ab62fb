// Groups a process's failed calls, and notes what the program did next.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "model/track/queues.hpp"

namespace gpuwhy::model {

class Failures {
 public:
  Failures(Process& process, const Objects& objects, const Queues& queues)
      : process_(process), objects_(objects), queues_(queues) {}

  void add(const format::Failure& record, const ApiFunction& function, StackId stack);
  void note_allocation(StackId stack, uint64_t bytes);
  void note_command(const format::Operands& operands, NameId kernel) {
    if (short_of_memory_) settle_command(operands, kernel);
  }
  void finish();

 private:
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
  };

  void note_shortage(size_t group, const format::Failure& record);
  void settle(bool retried);
  void settle_command(const format::Operands& operands, NameId kernel);
  [[nodiscard]] uint64_t successful_builds() const;

  Process& process_;
  const Objects& objects_;
  const Queues& queues_;
  std::map<std::tuple<std::string, std::string, StackId, NameId>, size_t> groups_;
  std::vector<Snapshot> snapshots_;
  std::vector<size_t> roots_;  // for each group, the one that it is an echo of, or itself
  std::map<ObjectKind, size_t> last_to_fail_making_;
  std::optional<Shortage> short_of_memory_;
  Share last_allocation_;
};

}  // namespace gpuwhy::model
