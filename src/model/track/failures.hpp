// Groups a process's failed calls, and notes what the program did next.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "model/commands/bad_pointers.hpp"
#include "model/commands/work_log.hpp"

namespace gpuwhy::model {

class Failures {
 public:
  Failures(Process& process, Live::Failures& live, const StackTable& stacks, const Handles& handles,
           const WorkLog& log, Blocks& blocks);

  void add(const format::Failure& record, const Caller& caller);
  void note_allocation(StackId stack, uint64_t bytes, MemoryKind kind = {}, Handle result = {});
  void note_command(const format::Operands& operands, NameId kernel) {
    if (!live_.shortages.empty()) settle_command(operands, kernel);
    if (!live_.uncomputed.empty()) note_read(operands.source);
  }
  // A launched kernel is a suspect for any crash until a wait confirms that it succeeded.
  void note_launch(Handle stream, uint32_t source, const Caller& caller);
  void note_arguments(const format::StreamCommand& launch, uint32_t source);
  void confirm(const format::StreamDone& record, const Caller& caller);
  void finish();

 private:
  using Shortage = Live::Shortage;

  [[nodiscard]] std::optional<size_t> cause_of(const format::Failure& record) const;
  [[nodiscard]] std::vector<Overrun> overruns_of(const format::Failure& record) const;
  void confirm_arguments(uint32_t source);
  void name_suspects(Failure& crash) const;
  void take_account(Failure& failure, const format::Failure& record, const Caller& caller);
  void note_shortage(size_t group, const format::Failure& record, const Caller& caller);
  void note_pool_shortage(size_t group, const format::Failure& record, const Caller& caller);
  [[nodiscard]] bool is_retry(StackId stack) const;
  [[nodiscard]] bool makes_up_for_shortage(StackId stack, uint64_t bytes, bool on_host,
                                           Handle result) const;
  void note_read(Handle buffer);
  void settle(bool retried);
  void settle_command(const format::Operands& operands, NameId kernel);
  [[nodiscard]] uint64_t successful_builds() const;

  Process& process_;
  const StackTable& stacks_;
  const Handles& handles_;
  const WorkLog& log_;
  Blocks& blocks_;
  Live::Failures& live_;
  BadPointers bad_pointers_{handles_};
  // By function, error, stack and kernel.
  std::map<std::tuple<std::string, std::string, StackId, std::string>, size_t> groups_;
};

}  // namespace gpuwhy::model
