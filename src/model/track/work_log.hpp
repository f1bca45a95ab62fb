// Counts a process's commands by what they do and by where they come from, for any API.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/track/objects.hpp"

namespace gpuwhy::model {

class WorkLog {
 public:
  // One kind of work, enqueued from one stack.
  struct Source {
    StackId stack;
    uint32_t work;
    uint32_t symbol;
    uint64_t calls = 0;
    uint64_t pending = 0;
  };

  WorkLog(Process& process, const StackTable& stacks, const Objects& objects)
      : process_(process), stacks_(stacks), objects_(objects) {}

  // Gives the index of the command's source.
  uint32_t count(CommandKind kind, NameId kernel, uint64_t bytes, const Caller& caller);
  std::vector<Source>& sources() { return sources_; }
  // The index among the process's work, if any such command has been counted.
  [[nodiscard]] std::optional<uint32_t> work_of(CommandKind kind, NameId kernel,
                                                uint64_t bytes) const;

  [[nodiscard]] uint64_t launches_of(NameId kernel) const;
  [[nodiscard]] uint64_t launches_of(NameId kernel, StackId stack) const;

 private:
  using Key =
      std::pair<CommandKind, uint32_t>;  // with the kernel's name, or a transfer's size class
  static Key key_of(CommandKind kind, NameId kernel, uint64_t bytes);

  Process& process_;
  const StackTable& stacks_;
  const Objects& objects_;
  std::vector<Source> sources_;
  std::map<std::pair<StackId, Key>, uint32_t> source_ids_;
  std::map<Key, uint32_t> work_ids_;
  std::map<std::pair<uint64_t, Key>, uint32_t> symbols_;
};

}  // namespace gpuwhy::model
