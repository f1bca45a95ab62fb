// Counts and times a process's commands by what they do and by where they come from, for any API.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/commands/command_trace.hpp"
#include "model/memory/handles.hpp"

namespace gpuwhy::model {

class WorkLog {
 public:
  struct Command {
    CommandKind kind{};
    NameId kernel{};
    uint64_t bytes = 0;
    Handle queue{};
    uint32_t device = 0;
    bool is_timed = false;
    bool is_pageable = false;
    bool is_further = false;  // not the first command of its call
  };

  WorkLog(Process& process, Live& live, Ledger& ledger, Beats& beats, const Handles& handles,
          const Scope& scope, Timeline& timeline, CommandTrace& trace);

  Ticket count(const Command& command, const Caller& caller);
  void count_copy_at_creation(uint64_t bytes, const Caller& caller);
  // Does not update Work::times. The caller does that, since each API samples times differently.
  void time(const Ticket& ticket, DeviceSpan span);
  // Call this when an untimed command that is out of view is enqueued (`pending` is true), and when
  // it is seen to finish.
  void note_unseen_work(bool pending);
  void start_afresh();
  // Computes the device time of each site and range.
  [[nodiscard]] bool is_of_new_line(const Ticket& ticket) const {
    constexpr uint64_t kFewCalls = 4;
    return sources_[ticket.source].site.calls <= kFewCalls;
  }
  void finish();
  // Call this after `finish`, once the device's busy time has been derived from the kernel times.
  void drop_kernel_times();

  [[nodiscard]] std::vector<Source>& sources() const { return sources_; }
  Work& work_of(uint32_t source) { return process_.work[sources_[source].site.work]; }
  // The kernel's Work on any device, preferring one that is shown. Null if there is none.
  Work* work_of(NameId kernel);
  // The source that `command` belongs to if it came from the same call as the source `other`.
  // Returns nothing if there is no such source.
  [[nodiscard]] std::optional<uint32_t> source_beside(uint32_t other, Command command) const;
  [[nodiscard]] std::optional<uint32_t> shown_work(const Command& command) const;

  // Counts the launches from `stack`, or from all stacks if none is given.
  [[nodiscard]] uint64_t launches_of(std::string_view kernel,
                                     std::optional<StackId> stack = {}) const;
  // Valid only after `finish`.
  [[nodiscard]] std::vector<double> device_ns_by_beat() const;

 private:
  using Key = std::pair<uint64_t, uint64_t>;  // a Work's kind and device, and its detail
  using SourceKey = std::tuple<StackId, Key, ContextId, bool>;
  static Key key_of(CommandKind kind, uint32_t device, uint32_t detail) {
    return {static_cast<uint64_t>(kind) << 32U | device, detail};
  }
  static Key key_of(const Command& command);
  uint32_t source_for(const Command& command, const Caller& caller);
  void index();
  void share_out_times();

  Process& process_;
  Ledger& ledger_;
  Beats& beats_;
  const Handles& handles_;
  const Scope& scope_;
  Timeline& timeline_;
  CommandTrace& trace_;
  uint64_t& unseen_pending_;
  std::vector<Source>& sources_;
  std::map<SourceKey, uint32_t> source_ids_;
  LastFound<decltype(source_ids_)> last_found_;
  std::map<std::pair<Key, bool>, uint32_t> work_ids_;  // by Key and Work::is_shown
  BeatId last_beat_{};
};

}  // namespace gpuwhy::model
