#include "report/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "diagnose/support/advice.hpp"
#include "diagnose/support/units.hpp"
#include "report/gaps.hpp"
#include "report/headline.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::Recorded;
using model::Process;

// A script or a pipeline may exit 0 although one of its processes failed. Programs end their
// workers with signals on purpose, so only crashes and SIGKILL count; the kernel sends SIGKILL when
// memory runs out. A non-zero exit counts only after a launch, because tools that look for a GPU
// exit 1 if there is none.
bool has_failed_by_itself(const Process& process) {
  if (process.ending == model::Ending::kExited)
    return process.status != 0 && process.launches() > 0;
  if (process.ending == model::Ending::kSignalled && process.status == SIGKILL)
    return process.launches() > 0;
  const std::initializer_list<uint32_t> crashes = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
  return process.ending == model::Ending::kSignalled && process.calls_gpu() &&
         std::count(crashes.begin(), crashes.end(), process.status) > 0;
}

std::string failure_in(const model::Run& run) {
  for (const auto& [path, manifest, ranks] : run.results) {
    const auto rank =
        std::find_if(ranks.begin(), ranks.end(), std::mem_fn(&model::Manifest::has_failed));
    if (rank != ranks.end()) {
      return fmt::format("Rank {} {}.", rank->rank.value_or(0), ending_text(*rank));
    }
    if (manifest.has_failed()) return fmt::format("The program {}.", ending_text(manifest));
    const Process* attached = run.attached_process(manifest);
    if (attached != nullptr && attached->ending == model::Ending::kUnknown)
      return "The program ended with no exit, as when it crashes or is killed.";
    if (attached != nullptr && attached->status != 0)
      return fmt::format("The program exited {}.", attached->status);
  }
  const auto failed =
      std::find_if(run.processes.begin(), run.processes.end(), has_failed_by_itself);
  if (failed == run.processes.end()) return "";
  model::Manifest ending{.elapsed_ns = failed->duration_ns};
  (failed->ending == model::Ending::kExited ? ending.exit_status : ending.signal) = failed->status;
  return fmt::format("Process {} ({}) used a GPU runtime, and {}.", failed->pid,
                     model::file_name_of(failed->executable), ending_text(ending));
}

// A program with a handler may have gone on from the fault that was recorded, and had another.
std::string place_of_crash(const model::Run& run) {
  constexpr uint64_t kLongestHandlerNs = 50'000'000;
  for (const Process& process : run.processes) {
    const auto& fault = process.host_fault;
    const model::Frame* site = fault ? run.stacks[fault->stack].site : nullptr;
    if (site == nullptr) continue;
    const std::string who = process.parent ? fmt::format("Process {} ({})", process.pid,
                                                         model::file_name_of(process.executable))
                                           : "It";
    if (!fault->has_handler)
      return fmt::format(" {} crashed at {}.", who, diagnose::line_text(site));
    if (process.ending == model::Ending::kSignalled && process.status == SIGSEGV &&
        process.history.epochs.back().time_ns < fault->time_ns + kLongestHandlerNs) {
      return fmt::format(" {} had its first segmentation fault at {}.", who,
                         diagnose::line_text(site));
    }
  }
  return "";
}

bool has_evidence(const Process& process, Recorded evidence) {
  const auto any_work = [&](const auto& test) {
    return std::any_of(process.work.begin(), process.work.end(), test);
  };
  switch (evidence) {
    case Recorded::kHeap: return process.heap != format::HeapMode::kOff;
    case Recorded::kApiCalls: return process.calls_gpu();
    case Recorded::kPendingCommands: return process.backlog.has_history();
    case Recorded::kTargetRegions: return !process.constructs.empty();
    case Recorded::kDeviceTimes:
      return !process.is_slowed_by_counters() &&
             any_work([](const model::Work& work) { return work.times.timed() > 0; });
    case Recorded::kCrash: return process.host_fault || process.script_error;
    default: return true;
  }
}

}  // namespace

Verdict judge(const model::Run& run, const std::vector<diagnose::Finding>& findings) {
  Verdict verdict{
      .has_faults = !findings.empty() && findings[0].severity == diagnose::Severity::kFault,
      .failure = failure_in(run),
      .is_complete = run.has_ended() && gaps_in(run).empty() && !has_untraced_api(run)};
  const bool is_explained = std::ranges::any_of(
      findings, [](const diagnose::Finding& finding) { return finding.id == "crash"; });
  if (!verdict.failure.empty() && !is_explained) verdict.failure += place_of_crash(run);
  for (const diagnose::Rule& rule : diagnose::kRules) {
    if (std::any_of(run.processes.begin(), run.processes.end(),
                    [&](const Process& process) { return has_evidence(process, rule.needs); })) {
      verdict.checks.push_back(&rule);
    }
  }
  return verdict;
}

const char* name_of(Verdict::Kind kind) {
  static constexpr std::array kNames = {"faults", "program-failed", "incomplete", "clean"};
  return kNames.at(kind);
}

}  // namespace gpuwhy::report
