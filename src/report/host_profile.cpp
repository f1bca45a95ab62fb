#include "report/host_profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnose/host/hot_spots.hpp"
#include "diagnose/host/idle_time.hpp"
#include "format/script_files.hpp"
#include "model/count.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::Moment;
using diagnose::Pursuit;
using model::Frame;
using model::to_count;

constexpr std::array<std::pair<const char*, const char*>, diagnose::kPursuits> kNames = {
    {{"host-code", "host code"},
     {"dispatch", "a framework's dispatch"},
     {"api-call", "API calls"},
     {"device-wait", "waiting for the device"},
     {"input", "waiting for input"},
     {"output", "writing output"},
     {"sleep", "sleep"},
     {"no-core", "waiting for a core"},
     {"other-rank", "communication"},
     {"import", "imports"},
     {"compilation", "compilation"},
     {"tuning", "tuning"},
     {"loading", "loading"},
     {"blocked", "other waits"}}};

// A function with less than this fraction (1/N) of the total time is left out.
constexpr uint64_t kLeastFunctionDivisor = 500;

// The frame that gets a sample's self time. Inlined library code counts for the function that
// contains it. System or runtime code that is blocked or has no name counts for its caller.
const Frame* own_frame_of(const model::Stack& stack, bool is_blocked) {
  const auto& frames = stack.frames;
  const bool is_script = std::ranges::any_of(frames, &Frame::is_script);
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
    const bool is_inlined = frame + 1 != frames.end() && frame[1]->offset == (*frame)->offset &&
                            frame[1]->module == (*frame)->module;
    const bool says_nothing =
        ((*frame)->owner >= model::CodeOwner::kSystem &&
         (is_blocked || (*frame)->function.empty())) ||
        (*frame)->function.starts_with("libcudart_static_");  // followed by a hash
    if ((*frame)->is_on_path() || (!is_script && !is_inlined && !says_nothing)) return *frame;
  }
  return frames.empty() ? nullptr : frames.front();
}

// As a worker does between tasks, or a daemon that runs none of the user's code.
bool waits_for_work(const model::HostSample& sample, const model::Stack& stack) {
  const auto is_in = [&](model::Texts files) {
    return std::ranges::any_of(diagnose::frames_within_site(stack), [&](const Frame* frame) {
      return model::contains_any(frame->file, files);
    });
  };
  return sample.is_blocked() &&
         (std::ranges::none_of(stack.frames, &Frame::is_on_path) ||
          (is_in({"/multiprocessing/process.py"}) && is_in({"/multiprocessing/queues.py"})));
}

// CUDA's driver is mostly given code that is compiled already. If not, its compiler is on the
// stack.
bool loads_kernels(const model::HostSample& sample, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[sample.stack];
  return sample.api == model::ApiState::kInBuild && !diagnose::meaning_of(stack) &&
         std::ranges::any_of(stack.frames, [](const Frame* frame) {
           return model::contains_any(frame->module, {"/libcuda.so"});
         });
}

bool is_importing(const Moment& moment, const model::StackTable& stacks) {
  if (moment.pursuit != Pursuit::kNoCore) return moment.pursuit == Pursuit::kImport;
  const auto meaning = diagnose::meaning_of(stacks[moment.stack]);
  return meaning && meaning->pursuit == Pursuit::kImport;
}

struct Times {
  double ns = 0;
  double idle_ns = 0;
  double blocked_ns = 0;
  double importing_ns = 0;
};

class PursuitRows {
 public:
  void add(const Moment& moment, double ns) {
    if (ns <= 0) return;
    parts_[moment.pursuit].first += ns;
    parts_[moment.pursuit].second.add(moment.stack, ns);
  }
  [[nodiscard]] std::vector<PursuitRow> ranked(const model::StackTable& stacks,
                                               double scale = 1) const {
    std::vector<PursuitRow> rows;
    for (const auto& [pursuit, part] : parts_) {
      const diagnose::HotSpot top = part.second.ranked(stacks).front();
      rows.push_back({pursuit, to_count(scale * part.first),
                      2 * top.ns >= part.first ? top.stack : model::StackId::kEmpty});
    }
    std::ranges::stable_sort(rows, [](auto& a, auto& b) { return a.ns > b.ns; });
    return rows;
  }

 private:
  std::map<Pursuit, std::pair<double, diagnose::HotSpots>> parts_;
};

}  // namespace

const char* name_of(Pursuit pursuit) { return kNames.at(static_cast<size_t>(pursuit)).first; }
const char* words_for(Pursuit pursuit) { return kNames.at(static_cast<size_t>(pursuit)).second; }

HostProfile host_profile_of(const model::Run& run) {
  std::map<model::StackId, Times> by_stack;
  HostProfile profile;
  const bool has_launches = std::ranges::any_of(run.processes, &model::Process::launches);
  for (const model::Process& process : run.processes) {
    if (diagnose::only_waits_for_children(process, run)) continue;
    const bool is_helper = process.launches() == 0 && has_launches;
    for (const Moment& moment : diagnose::moments_of(process, run)) {
      if (is_helper && waits_for_work(*moment.sample, run.stacks[moment.sample->stack])) continue;
      const double ns = moment.own_ns();
      Times& times = by_stack[moment.sample->stack];
      times.ns += ns;
      times.idle_ns += moment.ns > 0 ? ns * moment.idle_ns / moment.ns : 0;
      times.blocked_ns += moment.sample->is_blocked() ? ns : 0;
      times.importing_ns += is_importing(moment, run.stacks) ? ns : 0;
      profile.total_ns += to_count(ns);
    }
  }
  struct Row {
    HostFunction function;
    std::map<uint32_t, std::pair<double, double>> lines;  // self time and total time
    model::StackId last_stack{};  // so that a recursive function counts once
  };
  // The lines at a script's top level have nothing to do with each other.
  std::map<std::tuple<std::string_view, std::string_view, uint32_t>, Row> rows;
  for (const auto& [id, times] : by_stack) {
    profile.importing_ns += to_count(times.importing_ns);
    const Frame* own = own_frame_of(run.stacks[id], 2 * times.blocked_ns > times.ns);
    for (const Frame* frame : run.stacks[id].frames) {
      if (frame->in_interpreter && frame != own) continue;
      Row& row =
          rows[{frame->function, frame->module, frame->function == "<module>" ? frame->line : 0}];
      HostFunction& function = row.function;
      if (std::exchange(row.last_stack, id) == id) continue;
      function.self_ns += frame == own ? to_count(times.ns) : 0;
      function.importing_ns += frame == own ? to_count(times.importing_ns) : 0;
      function.total_ns += to_count(times.ns);
      function.device_idle_ns += to_count(times.idle_ns);
      function.blocked_ns += to_count(times.blocked_ns);
      auto& line = row.lines[frame->line];
      line.first += frame == own ? times.ns : 0;
      line.second += times.ns;
      if (function.frame == nullptr || line > row.lines[function.frame->line])
        function.frame = frame;
    }
  }
  for (const auto& [key, row] : rows) {
    if (kLeastFunctionDivisor * row.function.total_ns >= profile.total_ns)
      profile.functions.push_back(row.function);
  }
  std::ranges::stable_sort(profile.functions, [](auto& a, auto& b) {
    return std::tie(a.self_ns, a.total_ns) > std::tie(b.self_ns, b.total_ns);
  });
  return profile;
}

std::vector<std::string> flame_of(const model::HostSample& sample,
                                  const model::StackTable& stacks) {
  std::vector<std::string> names;
  for (const Frame* frame : stacks[sample.stack].frames) {
    const std::string name = diagnose::function_name(*frame);
    names.push_back(frame->is_on_path() ? fmt::format("{} ({}:{})", name,
                                                      model::file_name_of(frame->file), frame->line)
                                        : name);
  }
  std::ranges::reverse(names);
  if (sample.activity >= model::ThreadActivity::kWaitingForCore)
    names.push_back(fmt::format("[{}]", words_for(sample.activity)));
  return names;
}

std::vector<const Frame*> outline_of(const model::Stack& stack) {
  const bool has_path = std::ranges::any_of(stack.frames, &Frame::is_on_path);
  std::vector<const Frame*> outline;
  const Frame* callee = nullptr;
  for (auto each = stack.frames.rbegin(); each != stack.frames.rend(); ++each) {
    const Frame* frame = *each;
    if (frame->in_interpreter) continue;
    const bool is_named = !frame->function.empty();
    if (has_path ? frame->is_on_path() : is_named && frame->owner != model::CodeOwner::kSystem) {
      if (!format::is_import_machinery(frame->file)) outline.push_back(frame);
      callee = nullptr;
    } else if (callee == nullptr || (is_named && callee->function.empty()) || outline.empty()) {
      callee = frame;
    }
  }
  if (callee != nullptr) outline.push_back(callee);
  return outline;
}

const char* words_for(model::ThreadActivity activity) {
  constexpr std::array kWords = {
      "running",           "waiting for a core",  "asleep", "reading", "writing", "polling",
      "waiting on a lock", "waiting for a child", "blocked"};
  return kWords.at(std::min(static_cast<size_t>(activity), kWords.size() - 1));
}

StepProfile step_profile_of(const model::Loop& loop, uint64_t first_loop_ns,
                            const model::Process& process, const model::Run& run) {
  PursuitRows idle;
  PursuitRows start_up;
  PursuitRows warm_up;
  double sampled_ns = 0;
  double start_up_ns = 0;
  for (Moment moment : diagnose::moments_of(process, run)) {
    const model::HostSample& sample = *moment.sample;
    if (moment.loop == nullptr && loads_kernels(sample, run.stacks))
      moment.pursuit = Pursuit::kLoading;
    if (moment.loop == &loop) {
      sampled_ns += moment.ns;
      idle.add(moment, moment.idle_ns);
    } else if (sample.thread == process.pid && sample.time_ns < first_loop_ns) {
      if (moment.pursuit == Pursuit::kInput && moment.meanwhile.process == nullptr &&
          sample.activity == model::ThreadActivity::kReading)
        moment.pursuit = Pursuit::kLoading;
      start_up.add(moment, moment.ns);
      start_up_ns += moment.ns;
    } else if (sample.thread == process.pid && sample.time_ns >= loop.start_ns &&
               sample.time_ns < loop.warm_ns && loop.warm_up_steps > 0) {
      warm_up.add(moment, moment.ns);
    }
  }
  // A process has no blocked samples until it has a second thread, but the kernel counts that time.
  const model::Epoch& then = process.history.epochs[process.history.epoch_at(first_loop_ns)];
  const double unsampled_ns = std::min(static_cast<double>(first_loop_ns) - start_up_ns,
                                       static_cast<double>(then.time_ns - then.awake_ns));
  if (start_up_ns > 0 && !process.was_attached())
    start_up.add({.pursuit = Pursuit::kOtherWait}, unsampled_ns);
  const double step_ns =
      static_cast<double>(loop.steady_ns) / static_cast<double>(loop.steady_steps());
  return {to_count(step_ns),
          to_count(step_ns * diagnose::busy_share_of(loop, process)),
          idle.ranked(run.stacks, step_ns / std::max(sampled_ns, 1.0)),
          start_up.ranked(run.stacks),
          warm_up.ranked(run.stacks),
          first_loop_ns};
}

}  // namespace gpuwhy::report
