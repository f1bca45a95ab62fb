// Turns one recording into a Process. It is a visitor for format::Reader, and its memory follows
// what is alive in the traced process, not the number of records.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "format/reader.hpp"
#include "model/process.hpp"
#include "model/track/call_trace.hpp"
#include "model/track/constructs.hpp"
#include "model/track/pace.hpp"
#include "model/track/queues.hpp"
#include "model/track/streams.hpp"
#include "model/track/uploads.hpp"

namespace gpuwhy::model {

class ProcessBuilder {
 public:
  ProcessBuilder(const format::FileHeader& header, StackTable& stacks, View view = {});
  ProcessBuilder(const ProcessBuilder&) = delete;
  ProcessBuilder& operator=(const ProcessBuilder&) = delete;

  template <class Record>
  void operator()(const format::Origin& origin, const Record& record) {
    if (origin.lane >= lanes_.size()) lanes_.resize(origin.lane + 1);
    lane_index_ = origin.lane;
    lane_ = &lanes_[origin.lane];
    time_ns_ = std::max(time_ns_, origin.time_ns - std::min(origin.time_ns, start_ns_));
    add(record);
  }

  // For addresses that are in no module.
  void use_for_generated_code(ModuleId module) { generated_code_ = module; }

  // A live recording's header changes.
  void take_counts_from(const format::FileHeader& header);

  // Before and after a checkpoint.
  void slim_down() { timeline_.slim_down(); }
  void note_restored();

  // Those that it holds in the table. Whoever ends it releases them.
  [[nodiscard]] std::vector<StackId> held_stacks() const;

  Process finish();

 private:
  friend struct Stored;

  struct Module {
    uint64_t end;
    uint64_t bias;
    ModuleId id;
  };
  struct Lane {
    uint32_t thread = 0;
    std::map<uint64_t, Module> modules;  // by start
    std::vector<StackId> stacks;         // by slot; it holds them
    size_t function = 0;                 // of its last Call
    uint64_t call_ns = 0;
    bool has_command = false;        // since its last Call
    std::optional<uint32_t> source;  // of its last Command
  };

  void add(const format::Process& record);
  void add(const format::Thread& record);
  void add(const format::Exit& record);
  void add(const format::ChildSignalled& record);
  void add(const format::MemorySample& record);
  void add(const format::Module& record);
  void add(const format::Stack& record);
  void add(const format::ScriptFrame& record);
  void add(const format::Notice& record);
  void add(const format::Function& record);
  void add(const format::HostAlloc& record);
  void add(const format::HostFree& record);
  void add(const format::HostUnmap& record);
  void add(const format::Call& record);
  void add(const format::Failure& record);
  void add(const format::Runtime& record) { stacks_.add_runtime(record.path); }
  void add(const format::Device& record) { objects_.add_device(record); }
  void add(const format::Create& record);
  void add(const format::Retain& record);
  void add(const format::Release& record);
  void add(const format::Bind& record) { objects_.bind(record); }
  void add(format::Command record);
  void add(const format::Completion& record);
  void add(const format::QueueDone& record);
  void add(const format::EventDone& record);
  void add(const format::DeviceAlloc& record);
  void add(const format::DeviceFree& record);
  void add(const format::DeviceMap& record);
  void add(const format::CardState& record) { memory_.add(record); }
  void add(const format::CardUser& record);
  void add(const format::Kernel& record) { objects_.define_kernel(record); }
  void add(const format::StreamCommand& record);
  void add(const format::GraphNode& record) { streams_.change(record); }
  void add(const format::Timing& record) { streams_.time(record); }
  void add(const format::Variable& record);
  void add(const format::Library& record);
  void add(const format::Untraced& record);
  void add(const format::OffloadSetup& record) { constructs_.add(record); }
  void add(const format::TargetPlace& record) { constructs_.add(record); }
  void add(const format::TargetBegin& record);
  void add(const format::TargetMap& record) { constructs_.add(lane_index_, record); }
  void add(const format::TargetEnd& record);
  void add(const format::Steer& record) { scope_.add(record, time_ns_); }
  void add(const format::Marker& record);
  void add(const format::HostGap& record);
  void add(const format::Wait& record) { pace_.note_wait(lane_index_, caller_at(record.stack)); }
  void add(const format::Build& record) { pace_.note_build(record.hash, caller_at(record.stack)); }
  void add(const format::Upload& record) { uploads_.add(record); }
  void add(const format::Shape& record);
  void add(const format::Access& record) { objects_.add(record); }
  void add(const format::Counters& record);
  void add(const format::Hold& record);
  void add(const format::Gap& gap);

  [[nodiscard]] StackId held_stack_in(format::StackSlot slot) const;
  StackId stack_in(format::StackSlot slot);
  Caller caller_at(format::StackSlot slot = {});
  [[nodiscard]] CodeAddress code_at(uint64_t address) const;
  Constructs::Moment moment() {
    return {lane_index_, lane_->thread, time_ns_, scope_.context_of(lane_index_)};
  }
  void finish_memory();
  ApiFunction& last_function() { return process_.functions[lane_->function]; }
  void advance() { process_.history.advance_to(std::min(time_ns_, exit_ns_)); }

  StackTable& stacks_;
  uint64_t start_ns_;
  uint64_t collector_bytes_ = 0;
  View view_;
  Process process_;
  Timeline timeline_{process_.profile};
  Scope scope_{process_, view_, timeline_};
  CommandTrace trace_{process_, stacks_, view_, scope_};
  CallTrace calls_{view_};
  HostMemory host_{process_, stacks_};
  DeviceLines lines_{stacks_};
  Objects objects_{process_, lines_};
  DeviceMemory memory_{process_, stacks_, objects_, lines_};
  WorkLog log_{process_, stacks_, objects_, scope_, timeline_, trace_};
  Pace pace_{process_, scope_, log_, timeline_};
  Uploads uploads_{process_, objects_, log_};
  Queues queues_{process_, log_, objects_, host_};
  Failures failures_{process_, stacks_, objects_, log_, memory_};
  Streams streams_{process_, objects_, log_, memory_, host_, failures_};
  Constructs constructs_{process_, stacks_, objects_, lines_, log_};

  std::vector<Lane> lanes_;
  Lane* lane_ = nullptr;
  uint32_t lane_index_ = 0;
  uint64_t time_ns_ = 0;
  uint64_t exit_ns_ = UINT64_MAX;  // the time after it is the kernel's, not the program's
  std::vector<size_t> functions_;  // from FunctionId to an index in the process
  std::unordered_map<uint64_t, ScriptAddress> script_frames_;
  StackId backward_caller_{};
  uint32_t backward_lane_ = 0;
  ModuleId generated_code_ = ModuleId::kUnknown;
  // The process as it stood at a gap in the recording. Only counts can be trusted beyond one.
  std::optional<Process> before_gap_;
};

}  // namespace gpuwhy::model
