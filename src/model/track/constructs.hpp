// Tracks OpenMP's target constructs. If the device's own API is traced, as CUDA is, the commands
// inside a construct are attributed to the construct. Otherwise the commands are inferred from its
// clauses.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "model/commands/work_log.hpp"
#include "model/memory/mapped_data.hpp"

namespace gpuwhy::model {

class Constructs {
 public:
  // Where and when a record was written.
  struct Moment {
    uint32_t lane;
    uint32_t thread;
    uint64_t time_ns;
    ContextId context{};
  };

  Constructs(Process& process, Live::Targets& live, StackTable& stacks, Handles& handles,
             Blocks& blocks, WorkLog& log, const View& view);

  void add(const format::OffloadSetup& record);
  void add(const format::TargetPlace& record);
  // `body` is `record.body`, resolved to a module and offset.
  void begin(const Moment& now, const format::TargetBegin& record, StackId call, CodeAddress body);
  void add(uint32_t lane, const format::TargetMap& record);
  void end(const Moment& now, format::TargetEnd::Outcome outcome);
  void start_afresh();
  void finish(uint64_t time_ns);

  // The rest are for the records of other APIs. Each does nothing outside a construct on a device.

  // Returns the call's time, less the time already attributed to calls inside it.
  uint64_t own_time_of(uint32_t lane, const ApiFunction& function, uint64_t duration_ns);
  [[nodiscard]] std::optional<StackId> stack_on(uint32_t lane) const;
  [[nodiscard]] std::optional<StackId> any_stack() const;
  // The function that memory allocated inside the construct is attributed to.
  [[nodiscard]] const ApiFunction* allocator_on(uint32_t lane) const;
  // `teams` is 0 if it is not known.
  void note_command(uint32_t lane, CommandKind kind, uint32_t work, uint64_t bytes, uint32_t teams);
  // Returns true if the failure was the rejection of a construct's device image, which is not an
  // error in the program.
  bool note_failed_build(uint32_t lane);

 private:
  using Open = Live::OpenConstruct;

  void index_rows();
  [[nodiscard]] Open* on_device(uint32_t lane);
  [[nodiscard]] const Open* on_device(uint32_t lane) const;
  std::optional<StackId> stack_for(const format::TargetBegin& record, StackId call,
                                   CodeAddress body);
  [[nodiscard]] Placement placement_of(const Open& open, bool on_device) const;
  size_t row_for(const Open& open, Placement placement);
  void close(const Moment& now, Open open, Placement placement, bool finished);
  void trace(const Moment& now, const Open& open, const ConstructRuns& row) const;
  void move_data(const Moment& now, const Open& open, size_t row, Construct step);
  void count_kernel(const Moment& now, ConstructRuns& row, std::optional<uint64_t> duration_ns);

  Process& process_;
  StackTable& stacks_;
  Handles& handles_;
  Live::Targets& live_;
  WorkLog& log_;
  const View& view_;
  MappedData data_;
  std::map<std::pair<StackId, Handle>, std::optional<StackId>> stacks_by_call_;
  std::map<std::tuple<StackId, Construct, Placement, uint32_t, bool>, size_t> rows_;
};

}  // namespace gpuwhy::model
