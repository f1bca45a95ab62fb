#include "report/notes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "diagnose/offload/host_regions.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/notices.hpp"
#include "diagnose/support/process_tree.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"
#include "report/gaps.hpp"
#include "report/note_topics.hpp"
#include "report/summary.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using model::Process;

void note_notices(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                  Notes& notes) {
  std::set<format::NoticeKind> kinds;
  for (const Process& process : run.processes) {
    for (const auto& notice : process.notices) kinds.insert(notice.first);
  }
  for (const format::NoticeKind kind : kinds) {
    std::string fix;
    note_processes(
        run, notes, [&](const Process& p) { return p.notices.contains(kind); },
        [&](const auto& who, const Process& p) {
          const auto [effect, its_fix] = diagnose::explain_notice(kind, who, p.notices.at(kind));
          fix = its_fix;
          return fix.empty() ? effect : fmt::format("{} {}", effect, fix);
        });
    const auto says_it_too = [&](const diagnose::Finding& finding) { return finding.fix == fix; };
    if (std::any_of(findings.begin(), findings.end(), says_it_too)) notes.pop_back();
  }
}

// A queued transfer uses the program's memory later, and a CPU device runs its kernels there.
// A job that hangs is usually ended by a signal, with its kernel still running.
void note_unfinished_commands(const model::Run& run, Notes& notes) {
  constexpr size_t kMostLines = 6;
  const auto has_crashed = [](const Process& process) {
    return process.status == SIGSEGV || process.status == SIGBUS;
  };
  const Process* ended = nullptr;
  for (const Process& process : run.processes) {
    if (process.ending == model::Ending::kSignalled && !process.backlog.unfinished.empty() &&
        (ended == nullptr || has_crashed(process)))
      ended = &process;
  }
  if (ended == nullptr) return;
  std::set<std::string> lines;
  for (const model::Share& share : ended->backlog.unfinished)
    lines.insert(diagnose::line_text(run.stacks[share.stack]));
  if (lines.size() > kMostLines) return;
  if (!has_crashed(*ended)) {
    notes.push_back(fmt::format(
        "When the signal came, commands from {} had not been seen to finish. Their time is not "
        "known, so the device may have been busier than this report says.",
        diagnose::list_text({lines.begin(), lines.end()})));
    return;
  }
  const bool is_on_cpu = std::ranges::any_of(ended->devices, &model::Device::uses_host_memory);
  notes.push_back(fmt::format(
      "At the crash, commands from {} had not been seen to finish. Unless your host code crashed, "
      "look at those and at the next call, for a transfer whose host memory is too small or was "
      "freed too soon{}.",
      diagnose::list_text({lines.begin(), lines.end()}),
      is_on_cpu ? ", or a kernel that goes out of bounds" : ""));
}

void note_killed_ranks(const model::Run& run, Notes& notes) {
  std::vector<uint32_t> killed;
  for (const Process& process : run.processes) {
    if (!process.rank) continue;
    const bool is_root = !process.parent || run.processes[*process.parent].rank != process.rank;
    if (is_root && process.ending == model::Ending::kUnknown && process.untraced.empty())
      killed.push_back(*process.rank);
  }
  if (!killed.empty()) {
    notes.push_back(
        fmt::format("No exit was seen for {}: killed, crashed, or still running on another host. "
                    "Everything that was recorded until then is counted.",
                    diagnose::ranks_text(killed)));
  }
}

void note_limits_of_attaching(const model::Run& run, Notes& notes) {
  note_processes(run, notes, is_beyond_attaching, [](const auto& who, const Process&) {
    return fmt::format(
        "Level Zero and OpenMP's target regions are seen only under gpuwhy run, and {} has loaded "
        "a runtime for one of them.",
        who);
  });
  const auto is_untimed = [](const Process& p) {
    return p.was_attached() &&
           std::ranges::any_of(p.work,
                               [](const model::Work& work) {
                                 return work.api->has_opaque_buffers &&
                                        work.kind == model::CommandKind::kKernel;
                               }) &&
           p.profile.split.busy_ns() == 0;
  };
  note_processes(run, notes, is_untimed, [](const auto& who, const Process&) {
    return fmt::format(
        "The OpenCL commands of {} were counted, but not timed. A queue from before gpuwhy "
        "attached "
        "gives times only if it was made with CL_QUEUE_PROFILING_ENABLE.",
        who);
  });
}

// Any other process that is still running is reported by gaps_in.
void note_idle_helpers(const model::Run& run, Notes& notes) {
  if (!run.has_ended()) return;
  note_processes(
      run, notes,
      [](const Process& p) { return p.ending == model::Ending::kRunning && !p.calls_gpu(); },
      [](const auto& who, const Process&) {
        return fmt::format("Still running, with no use of a GPU so far: {}.", who);
      });
}

void note_untraced(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                   Notes& notes) {
  const auto says_it = [](const diagnose::Finding& f) { return f.cause == "static-binary"; };
  if (std::any_of(findings.begin(), findings.end(), says_it)) return;
  std::set<std::string> programs;
  for (const auto& program : diagnose::untraced_programs(run)) {
    if (!model::is_installed_program(program.path) && !diagnose::may_hide_gpu_work(program)) {
      programs.insert(untraced_text(program));
    }
  }
  if (!programs.empty()) notes.push_back(fmt::format("Not traced: {}.", fmt::join(programs, ", ")));
}

void note_view(const model::Run& run, const std::vector<diagnose::Finding>& findings,
               Notes& notes) {
  uint64_t paused_ns = 0;
  uint64_t launches = 0;
  uint64_t unmatched = 0;
  bool timed_out = false;
  for (const Process& process : run.processes) {
    paused_ns = std::max(paused_ns, process.profile.paused_ns);
    launches += process.profile.launches_while_paused;
    unmatched += process.profile.unmatched_ends;
    timed_out |= process.profile.last_pauser == format::Steerer::kTimer;
  }
  const auto says_it = [](const diagnose::Finding& f) { return f.cause == "never-resumed"; };
  if (paused_ns > 0 && std::none_of(findings.begin(), findings.end(), says_it)) {
    notes.push_back(
        fmt::format("Collection was paused for {}{}. Times and counts leave that out, and its {}; "
                    "memory and faults cover the whole run.",
                    diagnose::time_text(paused_ns), timed_out ? ", at last by --duration" : "",
                    count_text(launches, "kernel run")));
  }
  if (!run.view.range.empty()) {
    notes.push_back(fmt::format(
        "Times and counts are of the range \"{}\" alone; memory and faults cover the whole run.",
        run.view.range));
  }
  if (const std::string complaint = complaint_about_range(run, run.view.iteration);
      !complaint.empty()) {
    notes.push_back(fmt::format("--iteration had no effect: {}.", complaint));
  }
  if (unmatched > 0) {
    notes.push_back(
        fmt::format("The program ended a range that was not open, {}. The times of its other "
                    "ranges may be wrong too.",
                    count_text(unmatched, "time")));
  }
}

void note_missing_stacks(const model::Run& run, Notes& notes) {
  static constexpr uint64_t kLeastNs = 100'000'000;
  note_processes(
      run, notes,
      [](const Process& p) {
        uint64_t unknown_ns = 0;
        for (const model::HostSample& sample : p.samples.all)
          unknown_ns += sample.stack == model::StackId::kEmpty && sample.thread == p.pid
                            ? sample.duration_ns
                            : 0;
        return p.samples.mode == format::SamplingMode::kScriptsOnly && p.calls_gpu() &&
               unknown_ns >= std::max(kLeastNs, p.duration_ns / 10);
      },
      [](const auto& who, const Process&) {
        return fmt::format(
            "Which functions took the processor's time in {} is not known: native code can be "
            "sampled "
            "while it runs only from Linux 5.10 on.",
            who);
      });
}

void note_clocks(const model::Run& run, Notes& notes) {
  const auto& leads = run.clocks.leads_ns();
  const auto size_of = [](const auto& lead) { return std::abs(static_cast<double>(lead.second)); };
  if (leads.empty()) return;
  const auto& worst = *std::ranges::max_element(leads, {}, size_of);
  notes.push_back(
      fmt::format("The times of {} are corrected by the shared folder's clock. The clock of {} was "
                  "{} {} the first host's.",
                  diagnose::count_text(leads.size(), "host"), worst.first,
                  diagnose::time_text(size_of(worst)), worst.second > 0 ? "ahead of" : "behind"));
}

// Returns false if there are no such regions.
bool note_sampled_regions(const model::Run& run, Notes& notes) {
  constexpr size_t kMostNamed = 3;
  const std::vector<diagnose::SampledRegion> regions = diagnose::regions_seen_only_in_samples(run);
  std::vector<std::string> named;
  for (const auto& [place, cpu_ns] :
       std::span(regions).first(std::min(regions.size(), kMostNamed))) {
    named.push_back(fmt::format(
        "{} (about {} of CPU time)",
        place.file.empty() ? fmt::format("line {} in {}", place.line, place.function)
                           : fmt::format("{}:{}", model::file_name_of(place.file), place.line),
        diagnose::time_text(cpu_ns)));
  }
  if (regions.empty()) return false;
  notes.push_back(
      fmt::format("The `if` clause of {} chose the host: {}{}. Clang makes no call for such a "
                  "region, so it is not in the table of constructs.",
                  diagnose::count_text(regions.size(), "target region"), fmt::join(named, ", "),
                  regions.size() > kMostNamed ? " and more" : ""));
  return true;
}

// A run with no kernels needs an explanation even when that is not a fault.
void note_no_kernels(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                     Notes& notes) {
  const auto explains = [](const diagnose::Finding& f) {
    return f.rule->has(diagnose::kNothingRan | diagnose::kRanElsewhere | diagnose::kStopsWork);
  };
  if (note_sampled_regions(run, notes) || run.has_launches() ||
      std::ranges::any_of(findings, explains))
    return;
  for (const Process& process : run.processes) {
    for (const model::ConstructRuns& runs : process.constructs) {
      if (runs.placement != model::Placement::kHostByChoice) continue;
      notes.emplace_back(
          "No kernel ran: the `if` or `device` clause of each target region chose the host.");
      return;
    }
  }
  if (run.was_attached()) {
    notes.emplace_back("No CUDA or OpenCL kernel was launched in that time.");
  } else if (std::any_of(run.processes.begin(), run.processes.end(),
                         [](const Process& p) { return p.calls_gpu(); })) {
    notes.emplace_back("No kernel was launched: the program only managed or moved data.");
  }
}

}  // namespace

std::vector<std::string> notes_on(const model::Run& run,
                                  const std::vector<diagnose::Finding>& findings) {
  Notes notes;
  if (run.view.region != 0) {  // The other notes are about the whole run.
    note_notices(run, findings, notes);
    if (run.processes.front().profile.was_stopped) {
      notes.emplace_back(
          "Collection has been stopped, as by --duration, perhaps within this region.");
    }
    return notes;
  }
  notes = gaps_in(run);
  const bool is_whole = notes.empty() && run.has_ended() && !has_untraced_api(run);
  note_controls(run, findings, notes);
  note_idle_helpers(run, notes);
  note_view(run, findings, notes);
  note_unfinished_commands(run, notes);
  note_killed_ranks(run, notes);
  note_untraced(run, findings, notes);
  note_notices(run, findings, notes);
  note_limits_of_attaching(run, notes);
  note_counters(run, notes);
  note_clocks(run, notes);
  note_missing_stacks(run, notes);
  if (is_whole) note_no_kernels(run, findings, notes);
  const auto any = [&](const auto& test) {
    return std::any_of(run.processes.begin(), run.processes.end(), test);
  };
  if (any([](const Process& p) { return p.heap == format::HeapMode::kOff; })) {
    notes.emplace_back(
        "The heap was not recorded (--heap off), so leaks of host memory could not be found.");
  }
  note_symbols(run, findings, notes);
  return notes;
}

}  // namespace gpuwhy::report
