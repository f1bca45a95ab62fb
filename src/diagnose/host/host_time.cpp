#include "diagnose/host/host_time.hpp"

#include <algorithm>
#include <set>

#include "diagnose/host/idle_time.hpp"
#include "diagnose/host/waits.hpp"
#include "model/symbols/stack_traits.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::ApiState;
using model::CodeOwner;
using model::Frame;
using model::HostSample;
using model::Stack;
using model::ThreadActivity;

// In a longer gap between two commands, a framework is doing something other than launching.
constexpr uint64_t kLongestDispatchNs = 1'000'000;
// A line that waits for a smaller share of the time is not worth following.
constexpr double kLeastFollowedShare = 0.01;

bool within_site_is(const Stack& stack, const auto& test) {
  return std::ranges::any_of(frames_within_site(stack),
                             [&](const Frame* frame) { return test(*frame); });
}

// A thread blocked in one of these libraries is waiting for parts of its own work that it handed
// out.
bool ends_parallel_region(const Frame& frame) {
  return model::contains_any(frame.module, {"/libgomp", "/libomp", "/libiomp", "/libtbb"});
}

// Each of OpenBLAS's threads spins here for a while before it sleeps, from NumPy's import on.
bool spins_for_work(const Stack& stack) {
  return stack.caller != nullptr && stack.caller->function == "blas_thread_server";
}

bool joins_thread(const Frame& frame) {
  return model::contains_any(
      frame.function, {"pthread_join", "thread::join", "Thread.join", "_wait_for_tstate_lock"});
}

// A threading.Event carries no data, and waiting on one with a timeout is the usual way to sleep
// until asked to stop.
bool waits_for_event(const Stack& stack) {
  const Frame* callee = callee_of(stack);
  return callee != nullptr && callee->file.ends_with("/threading.py") &&
         callee->function.ends_with("wait");
}

// Python's own locks wait on a semaphore or a parking lot, and only the GIL on a timed condition.
bool waits_for_gil(const Stack& stack) {
  const auto caller = std::ranges::find_if(
      stack.frames, [](auto* frame) { return frame->owner != CodeOwner::kSystem; });
  return caller != stack.frames.begin() && caller != stack.frames.end() &&
         (*caller)->in_interpreter &&
         caller[-1]->function.find("pthread_cond_timedwait") != std::string::npos;
}

class Reader {
 public:
  Reader(const model::Process& process, const model::Run& run) : process_(process), run_(run) {
    std::set<model::StackId> stacks;
    for (const model::CommandSite& site : process.profile.sites) stacks.insert(site.stack);
    for (const model::StackId id : stacks) {
      gpu_lines_.insert(run.stacks[id].site_key());
      if (model::is_of_tuning(run.stacks[id])) tuning_lines_.insert(run.stacks[id].site_key());
      for (const Frame* frame : frames_within_site(run.stacks[id])) {
        if (is_framework(*frame, run.stacks[id])) gpu_packages_.insert(package_of(*frame));
      }
    }
  }

  std::vector<Moment> read() {
    std::vector<Moment> moments;
    // Waits are grouped by line, by whether they are for the GIL, and by whether they are in a
    // steady step, since a first step waits for other things.
    std::map<std::tuple<std::string, bool, bool>, std::vector<size_t>> waits;
    double total_ns = 0;
    const std::set<uint32_t> of_runtime = runtime_threads_of(process_, run_.stacks);
    for (const HostSample& sample : process_.samples.all) {
      const bool leads = sample.thread == process_.pid || sample.beat != model::BeatId::kNone;
      const Stack& stack = run_.stacks[sample.stack];
      if (!leads &&
          (sample.is_blocked() || of_runtime.contains(sample.thread) || spins_for_work(stack)))
        continue;
      const Moment& moment = moments.emplace_back(judge(sample));
      total_ns += leads ? moment.ns : 0;
      const bool may_wait_for_others = moment.pursuit == Pursuit::kInput ||
                                       moment.pursuit == Pursuit::kOtherWait ||
                                       (moment.pursuit == Pursuit::kSleep &&
                                        within_site_is(stack, std::mem_fn(&Frame::is_script)));
      if (sample.is_blocked() && may_wait_for_others && !stack.is_called_by_loader) {
        waits[{stack.site_key(), waits_for_gil(stack), is_steady(sample)}].push_back(
            moments.size() - 1);
      }
    }
    // A long set-up must not hide the steps' waits.
    total_ns -= static_cast<double>(process_.set_up_ns);
    for (const auto& line : waits) follow(line.second, moments, total_ns);
    for (Moment& moment : moments) credit_compiler(moment);
    share_out_idle_time(moments, process_);
    // Drop the time that a pool's thread, having once used the device, spends waiting for its next
    // task.
    std::erase_if(moments, [&](const Moment& moment) {
      return moment.sample->thread != process_.pid && moment.loop == nullptr &&
             moment.sample->is_blocked() && moment.sample->api == ApiState::kOutside;
    });
    return moments;
  }

 private:
  struct Known {
    std::optional<Meaning> meaning;
    std::optional<const Library*> framework;  // null for one that is not known by name
    bool is_at_gpu_line = false;
  };

  bool is_steady(const HostSample& sample) const {
    return std::ranges::any_of(process_.loops, [&](const model::Loop& loop) {
      return loop.launches_kernels && sample.time_ns >= loop.warm_ns &&
             sample.time_ns <= loop.end_ns;
    });
  }

  bool is_framework(const Frame& frame, const Stack& stack) const {
    const bool is_package = frame.module.find("-packages/") != std::string::npos;
    const bool is_linked = !frame.is_script && !frame.in_interpreter && stack.site != nullptr &&
                           stack.site->owner == CodeOwner::kUser &&
                           frame.module != stack.site->module &&
                           frame.module != process_.executable;
    return frame.owner == CodeOwner::kOther && (is_package || is_linked);
  }

  const Known& known_of(model::StackId id) {
    const auto [entry, added] = known_.try_emplace(id);
    if (!added) return entry->second;
    entry->second.meaning = meaning_of(run_.stacks[id]);
    const Stack& stack = run_.stacks[id];
    entry->second.is_at_gpu_line = stack.site == nullptr || stack.site->owner != CodeOwner::kUser ||
                                   gpu_lines_.contains(stack.site_key());
    auto& framework = entry->second.framework;
    for (const Frame* frame : frames_within_site(run_.stacks[id])) {
      if (frame->owner != CodeOwner::kOther || frame->in_interpreter ||
          framework.value_or(nullptr) != nullptr)
        continue;
      if (const std::string package = package_of(*frame); gpu_packages_.contains(package))
        framework = library_in_package(package);
    }
    return entry->second;
  }

  static Pursuit pursuit_of_blocked(const HostSample& sample, const Stack& stack) {
    switch (sample.activity) {
      case ThreadActivity::kSleeping: return Pursuit::kSleep;
      case ThreadActivity::kReading:
      case ThreadActivity::kPolling:
      case ThreadActivity::kWaitingForChild: return Pursuit::kInput;
      case ThreadActivity::kWriting: return Pursuit::kOutput;
      default:
        return within_site_is(stack, ends_parallel_region) ? Pursuit::kHostCode
                                                           : Pursuit::kOtherWait;
    }
  }

  Moment judge(const HostSample& sample) {
    const Stack& stack = run_.stacks[sample.stack];
    const Known& known = known_of(sample.stack);
    Moment moment{.sample = &sample,
                  .stack = sample.stack,
                  .is_in_framework = known.framework.has_value(),
                  .ns = static_cast<double>(sample.duration_ns)};
    const auto as = [&](Pursuit pursuit, const Library* library = nullptr) {
      moment.pursuit = pursuit;
      moment.library = library;
      return moment;
    };
    // A rank that spins while waiting for others has no useful work, even if it is waiting for a
    // core.
    if (known.meaning && known.meaning->pursuit == Pursuit::kOtherRank)
      return as(Pursuit::kOtherRank, known.meaning->library);
    if (sample.activity == ThreadActivity::kWaitingForCore) return as(Pursuit::kNoCore);
    if (sample.asker != model::StackId::kEmpty) {
      moment.meanwhile = {&process_, sample.stack, sample.activity};
      const std::optional<Meaning>& loader = known_of(moment.stack = sample.asker).meaning;
      return as(Pursuit::kInput, loader ? loader->library : nullptr);
    }
    if (known.meaning) return as(known.meaning->pursuit, known.meaning->library);
    if (sample.api == ApiState::kInBuild) return as(Pursuit::kCompiling);
    if (sample.api == ApiState::kInWait) return as(Pursuit::kDeviceWait);
    if (sample.api == ApiState::kInCall || stack.in_runtime)
      return as(Pursuit::kApiCall, known.framework.value_or(nullptr));
    if (sample.is_blocked()) return as(pursuit_of_blocked(sample, stack));
    return known.framework && known.is_at_gpu_line && sample.gap_ns < kLongestDispatchNs
               ? as(Pursuit::kDispatch, *known.framework)
               : as(Pursuit::kHostCode);
  }

  // Attributes compiling to the framework that called the compiler. At a line that tunes kernels it
  // counts as tuning, since the compiler may be building the candidates.
  void credit_compiler(Moment& moment) {
    if (moment.pursuit != Pursuit::kCompiling) return;
    const Known& known = known_of(moment.stack);
    if (known.meaning && known.meaning->library != &libraries::kCompilers) return;
    moment.library = known.framework.value_or(moment.library);
    if (tuning_lines_.contains(run_.stacks[moment.stack].site_key()))
      moment.pursuit = Pursuit::kTuning;
  }

  void follow(const std::vector<size_t>& indexes, std::vector<Moment>& moments, double total_ns) {
    std::vector<const HostSample*> waits;
    double waited_ns = 0;
    for (const size_t index : indexes) {
      waits.push_back(moments[index].sample);
      waited_ns += moments[index].ns;
    }
    if (waited_ns < kLeastFollowedShare * total_ns) return;
    // Only the share of waits that were for other ranks is known, so spread that share evenly.
    const double share = share_for_other_ranks(waits, process_, run_);
    std::vector<size_t> rest;
    waits.clear();
    for (double owed_ns = 0; const size_t index : indexes) {
      Moment& moment = moments[index];
      owed_ns += share * moment.ns;
      if (2 * owed_ns > moment.ns) {
        owed_ns -= moment.ns;
        moment.pursuit = Pursuit::kOtherRank;
      } else {
        rest.push_back(index);
        waits.push_back(moment.sample);
      }
    }
    const Meanwhile meanwhile = !rest.empty() ? meanwhile_of(waits, process_, run_) : Meanwhile{};
    if (meanwhile.process == nullptr || (meanwhile.activity == ThreadActivity::kSleeping &&
                                         waits_for_event(run_.stacks[moments[rest.front()].stack])))
      return;
    const Stack& helper = run_.stacks[meanwhile.stack];
    const std::optional<Meaning> meaning = meaning_of(helper);
    const bool is_users = helper.site != nullptr && helper.site->owner == CodeOwner::kUser;
    for (const size_t index : rest) {
      Moment& moment = moments[index];
      moment.meanwhile = meanwhile;
      if (moment.library != nullptr) continue;  // the library's frames already explain the wait
      if (meaning &&
          (meaning->pursuit == Pursuit::kCompiling || meaning->pursuit == Pursuit::kTuning ||
           meaning->pursuit == Pursuit::kOtherRank)) {
        moment.pursuit = meaning->pursuit;
        moment.library = known_of(moment.stack).framework.value_or(nullptr);
      } else if (moment.pursuit == Pursuit::kSleep && meanwhile.process != &process_) {
        moment.pursuit = Pursuit::kInput;  // A library is polling for its child to end.
      } else if (moment.pursuit != Pursuit::kOtherWait) {
        continue;
      } else if (meanwhile.gives_gpu_work) {
        moment.is_bystander = !moment.is_in_framework;
        moment.pursuit = moment.is_bystander ? Pursuit::kOtherWait : Pursuit::kDispatch;
        moment.library = known_of(moment.stack).framework.value_or(nullptr);
      } else if (waits_for_gil(run_.stacks[moment.stack])) {
        moment.pursuit = Pursuit::kHostCode;
        moment.stack = meanwhile.stack;
      } else if (holdup_in(run_.stacks[moment.stack]) == Holdup::kNone) {
        const bool shares_work =
            meanwhile.activity <= ThreadActivity::kWaitingForCore &&
            (!is_users || within_site_is(run_.stacks[moment.stack], joins_thread));
        moment.pursuit =
            shares_work && meanwhile.process == &process_ ? Pursuit::kHostCode : Pursuit::kInput;
      }
    }
  }

  const model::Process& process_;
  const model::Run& run_;
  // The libraries through which the process submits device work.
  std::set<std::string> gpu_packages_;
  std::set<std::string> gpu_lines_;
  std::set<std::string> tuning_lines_;
  std::map<model::StackId, Known> known_;
};

}  // namespace

bool Moment::is_between_calls() const {
  return sample->api == ApiState::kInCall || sample->gap_ns < format::kLongGapNs;
}

bool only_waits_for_children(const model::Process& process, const model::Run& run) {
  return !process.calls_gpu() &&
         std::ranges::any_of(run.processes, [&](const model::Process& other) {
           return other.calls_gpu() && descends_from(other, process, run);
         });
}

std::vector<Moment> moments_of(const model::Process& process, const model::Run& run) {
  return process.samples.all.empty() ? std::vector<Moment>() : Reader(process, run).read();
}

}  // namespace gpuwhy::diagnose
