// Counts and times a process's commands by what they do and by where they come from, for any API.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/track/command_trace.hpp"
#include "model/track/objects.hpp"

namespace gpuwhy::model {

class WorkLog {
 public:
  struct Command {
    CommandKind kind{};
    NameId kernel{};
    uint64_t bytes = 0;
    Handle queue{};
    bool is_timed = false;
    bool is_pageable = false;
  };
  // One kind of work, enqueued from one stack inside the same ranges.
  struct Source {
    CommandSite site;
    ContextId context{};
    uint32_t symbol = 0;
    uint64_t pending = 0;
    uint64_t timed = 0;
    uint64_t timed_ns = 0;
  };
  // What to keep of a command until its times come.
  struct Ticket {
    uint32_t source = 0;
    uint64_t enqueue_ns = 0;
    uint64_t number = UINT64_MAX;  // in the trace, unless it came before a checkpoint
  };

  WorkLog(Process& process, const StackTable& stacks, const Objects& objects, const Scope& scope,
          Timeline& timeline, CommandTrace& trace)
      : process_(process),
        stacks_(stacks),
        objects_(objects),
        scope_(scope),
        timeline_(timeline),
        trace_(trace) {}

  Ticket count(const Command& command, const Caller& caller);
  // The caller sees to the times of the source's work, which it samples in a way of its own.
  void time(const Ticket& ticket, DeviceSpan span);
  // For a command that is out of view and will have no times: it has been enqueued, or seen to end.
  void note_unseen_work(bool pending);
  void start_afresh();
  // Gives each site and range its device time.
  void finish();

  std::vector<Source>& sources() { return sources_; }
  Work& work_of(uint32_t source) { return process_.work[sources_[source].site.work]; }
  // The source of such a command, if the call that had the other made one too.
  [[nodiscard]] std::optional<uint32_t> source_beside(uint32_t other, const Command& command) const;
  [[nodiscard]] std::optional<uint32_t> shown_work(const Command& command) const;

  [[nodiscard]] uint64_t launches_of(NameId kernel) const;
  [[nodiscard]] uint64_t launches_of(NameId kernel, StackId stack) const;

 private:
  friend struct Stored;

  using Key =
      std::pair<CommandKind, uint32_t>;  // with the kernel's name, or a transfer's size class
  using SourceKey = std::tuple<StackId, Key, ContextId, bool>;
  static Key key_of(CommandKind kind, NameId kernel, uint64_t bytes);
  uint32_t source_for(const Command& command, const Caller& caller);
  void share_out_times();

  Process& process_;
  const StackTable& stacks_;
  const Objects& objects_;
  const Scope& scope_;
  Timeline& timeline_;
  CommandTrace& trace_;
  uint64_t unseen_pending_ = 0;
  std::vector<Source> sources_;
  std::map<SourceKey, uint32_t> source_ids_;
  std::map<std::pair<Key, bool>, uint32_t> work_ids_;  // with whether it is shown
  std::map<std::pair<uint64_t, Key>, uint32_t> symbols_;
};

}  // namespace gpuwhy::model
