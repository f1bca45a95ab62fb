// Turns one recording into a Process, by handing each record to the trackers that it concerns. It
// is a visitor for format::Reader. Its memory use depends on what is alive in the traced process.
#pragma once

#include <memory>

#include "format/reader.hpp"
#include "model/commands/call_trace.hpp"
#include "model/commands/commands.hpp"
#include "model/track/definitions.hpp"

namespace gpuwhy::model {

class ProcessBuilder {
 public:
  // Continues from `summary`, if one is given.
  ProcessBuilder(const format::FileHeader& header, StackTable& stacks, View view = {},
                 Summary summary = {});
  ProcessBuilder(const ProcessBuilder&) = delete;
  ProcessBuilder& operator=(const ProcessBuilder&) = delete;

  template <class Record>
  void operator()(const format::Origin& origin, const Record& record) {
    definitions_.turn_to(origin.lane);
    live_.time_ns = std::max(live_.time_ns, origin.time_ns - std::min(origin.time_ns, start_ns_));
    if constexpr (requires { describe(process_, record); }) {
      describe(process_, record);
      if constexpr (std::is_same_v<Record, format::Exit>) note_exit();
    } else if constexpr (requires { definitions_.add(record); }) {
      definitions_.add(record);
    } else {
      add(record);
    }
  }

  void use_for_generated_code(ModuleId module) { definitions_.use_for_generated_code(module); }
  // Updates the counts from the header, which changes while a recording is being written.
  void take_counts_from(const format::FileHeader& header);
  // Notes that the summary passed to the constructor replaces records that have been dropped.
  void note_detail_dropped();
  const Summary& summary() {
    timeline_.slim_down();
    return summary_;
  }
  // The stacks that the builder holds references to. Whoever destroys it must release them.
  [[nodiscard]] std::vector<StackId> held_stacks() const;
  Process finish();

 private:
  void add(const format::Thread& record);
  void add(const format::ChildSignalled& record) { describe(process_, record, live_.time_ns); }
  void add(const format::MemorySample& record);
  void add(const format::HostAlloc& record);
  void add(const format::HostFailure& record);
  void add(const format::OomKill& r) {
    process_.oom_kill = {live_.time_ns, r.machine_bytes, r.group_limit_bytes};
  }
  void add(const format::HostFree& record) {
    const uint32_t lane = advance();
    ledger_.set_in_collection(record.python == format::PythonPhase::kCollectingCycles);
    if (record.python != format::PythonPhase::kEnded) {
      process_.python_end_ns = 0;
    } else if (process_.python_end_ns == 0) {
      process_.python_end_ns = ledger_.now().time_ns;
    }
    host_.free(lane, record);
  }
  void add(const format::HostUnmap& record) { host_.unmap(advance(), record); }
  void add(const format::Call& record);
  void add(const format::Failure& recorded);
  void add(const format::HostFault& record);
  void add(const format::ScriptError& record) {
    process_.script_error = {std::string(record.message), definitions_.stack_of(record.frames)};
  }
  void add(const format::DeviceAssertion& record) { process_.device_assertion = record.text; }
  void add(const format::Runtime& record) { stacks_.add_runtime(record.path); }
  void add(const format::Device& record) { handles_.add_device(record); }
  void add(const format::Create& record);
  void add(const format::Retain& record) { handles_.retain(record.handle); }
  void add(const format::Release& record);
  void add(const format::Bind& record) { handles_.bind(record); }
  void add(const format::Command& record) { commands_.add(record, change_at(record.stack)); }
  void add(const format::Completion& record);
  void add(const format::QueueDone& record);
  void add(const format::EventDone& record);
  void add(const format::DeviceAlloc& record);
  void add(const format::DeviceFree& record);
  void add(const format::DeviceMap& record) { blocks_.map(record, change_at()); }
  void add(const format::CardState& r) { blocks_.add(r, handles_.device_of(r.device)); }
  void add(const format::CardUser& r) { blocks_.add(r, handles_.device_of(r.device)); }
  void add(const format::Kernel& record) { handles_.define_kernel(record); }
  void add(const format::StreamCommand& record);
  void add(const format::StreamDone& record) { failures_.confirm(record, caller_at()); }
  void add(const format::Migration& record) { blocks_.add(record); }
  void add(const format::GraphNode& record) { commands_.change(record); }
  // The kernels of graphs created before the recording are missing, so timing only the other
  // kernels would make the device look idle.
  void add(const format::Timing& record) {
    if (!process_.notices.contains(format::NoticeKind::kEarlierGraphs)) commands_.time(record);
  }
  void add(const format::Library& record);
  void add(const format::LoadFailure& record);
  void add(const format::GpuRequest& record);
  void add(const format::ContextStart& record);
  void add(const format::OffloadSetup& record) { constructs_.add(record); }
  void add(const format::TargetPlace& record) { constructs_.add(record); }
  void add(const format::TargetBegin& record);
  void add(const format::TargetMap& record) { constructs_.add(lane(), record); }
  void add(const format::TargetEnd& record);
  void add(const format::Steer& record) { scope_.add(record, live_.time_ns); }
  void add(const format::Marker& record);
  void add(const format::HostGap& record);
  void add(const format::HostSample& r) { samples_.add(r, definitions_.held_stack_in(r.stack)); }
  void add(const format::Wait& record);
  void add(const format::Build& record) { pace_.note_build(record.hash, caller_at(record.stack)); }
  void add(const format::Upload& record) { uploads_.add(record); }
  void add(const format::Shape& record);
  void add(const format::Access& record) { handles_.add(record); }
  void add(const format::Counters& record);
  void add(const format::Hold& record);
  void add(const format::Gap& gap);
  void note_exit();

  [[nodiscard]] uint32_t lane() const { return definitions_.lane_index(); }
  // Advances the history to the current time. Call it before a change, which is attributed to the
  // loop of the lane `walker`. Returns the current lane.
  uint32_t advance(std::optional<uint32_t> walker = {}) {
    ledger_.advance_to(std::min(live_.time_ns, live_.exit_ns), walker.value_or(lane()),
                       definitions_.lane().thread);
    return lane();
  }
  Caller caller_at(format::StackSlot slot = {});
  // Like caller_at, but also advances the history, for a call that changes it.
  Caller change_at(format::StackSlot slot = {});
  Constructs::Moment moment() {
    return {lane(), definitions_.lane().thread, live_.time_ns, scope_.context_of(lane())};
  }

  StackTable& stacks_;
  uint64_t start_ns_;
  uint64_t collector_bytes_ = 0;
  View view_;
  Summary summary_;
  Process& process_ = summary_.process;
  Live& live_ = summary_.live;
  Definitions definitions_{process_, live_.definitions, stacks_};
  std::unique_ptr<StepLog> steps_ = view_.is_for_plots ? std::make_unique<StepLog>() : nullptr;
  std::unique_ptr<CurveWriter> curves_ =
      view_.is_for_plots ? std::make_unique<CurveWriter>(process_.history, stacks_) : nullptr;
  Beats beats_{process_.beats, live_.walks, stacks_, steps_.get()};
  Ledger ledger_{process_.history, live_.epochs, beats_, stacks_, curves_.get()};
  Timeline timeline_{process_.profile, live_.spans};
  Scope scope_{process_, live_, view_, timeline_, beats_};
  CommandTrace trace_{process_, stacks_, view_, scope_};
  CallTrace calls_{view_};
  HostMemory host_{process_, live_.heap, stacks_, ledger_, beats_};
  Blocks blocks_{process_, live_, stacks_, ledger_};
  Handles handles_{process_, live_.handles, ledger_, blocks_};
  WorkLog log_{process_, live_, ledger_, beats_, handles_, scope_, timeline_, trace_};
  SampleLog samples_{process_, live_, stacks_, beats_};
  Pace pace_{process_, live_.seen, scope_, log_, timeline_, samples_};
  Uploads uploads_{process_, live_.seen, handles_, log_};
  Queues queues_{process_, live_.queues, ledger_, log_, blocks_, host_};
  Failures failures_{process_, live_.failures, stacks_, handles_, log_, blocks_};
  Constructs constructs_{process_, live_.targets, stacks_, handles_, blocks_, log_, view_};
  Commands commands_{
      process_,
      live_,
      {handles_, blocks_, host_, log_, queues_, pace_, uploads_, failures_, constructs_}};
};

}  // namespace gpuwhy::model
