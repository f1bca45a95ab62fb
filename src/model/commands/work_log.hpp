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
    bool is_further = false;  // its call has made another already
  };

  WorkLog(Process& process, Live& live, Ledger& ledger, Beats& beats, const Handles& handles,
          const Scope& scope, Timeline& timeline, CommandTrace& trace);

  Ticket count(const Command& command, const Caller& caller);
  void count_copy_at_creation(uint64_t bytes, const Caller& caller);
  // The caller sees to the times of the source's work, which it samples in a way of its own.
  void time(const Ticket& ticket, DeviceSpan span);
  // For a command that is out of view and will have no times: it has been enqueued, or seen to end.
  void note_unseen_work(bool pending);
  void start_afresh();
  // Gives each site and range its device time.
  void finish();
  // After that, and when the device's busy time has been taken from them.
  void drop_kernel_times();

  [[nodiscard]] std::vector<Source>& sources() const { return sources_; }
  Work& work_of(uint32_t source) { return process_.work[sources_[source].site.work]; }
  // Of that kernel on any device: the one that is shown, if there is one.
  Work* work_of(NameId kernel);
  // The source of such a command, if the call that had the other made one too.
  [[nodiscard]] std::optional<uint32_t> source_beside(uint32_t other, Command command) const;
  [[nodiscard]] std::optional<uint32_t> shown_work(const Command& command) const;

  // From that stack, or from any.
  [[nodiscard]] uint64_t launches_of(std::string_view kernel,
                                     std::optional<StackId> stack = {}) const;
  // After `finish`.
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
  std::map<std::pair<Key, bool>, uint32_t> work_ids_;  // with whether it is shown
  BeatId last_beat_{};
};

}  // namespace gpuwhy::model
