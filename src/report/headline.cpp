#include "report/headline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "diagnose/support/units.hpp"
#include "report/terminal.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using diagnose::size_text;
using diagnose::time_text;
using model::Manifest;

std::string outcome_text(const Manifest& manifest, std::optional<uint64_t> running_ns) {
  const std::string command = command_text(manifest.command);
  if (!manifest.elapsed_ns && running_ns) {
    return fmt::format("{} is running, for {} so far.", command, time_text(*running_ns));
  }
  return manifest.elapsed_ns
             ? fmt::format("{} ran {} and {}.", command, time_text(*manifest.elapsed_ns),
                           ending_text(manifest))
             : command + " was not seen to end: it is still running, or gpuwhy was killed with it.";
}

std::string attachment_text(const Manifest& manifest, const model::Process* process) {
  std::string ending;
  if (process != nullptr && process->ending == model::Ending::kExited) {
    ending = fmt::format(", until it exited {}", process->status);
  } else if (process != nullptr && process->ending == model::Ending::kUnknown) {
    ending = ", until it ended";
  }
  return fmt::format(
      "{} (process {}) was recorded for {}{}.", command_text(manifest.command),
      manifest.attached_pid.value_or(0),
      time_text(process != nullptr ? process->duration_ns : manifest.elapsed_ns.value_or(0)),
      ending);
}

std::string job_outcome_text(const std::vector<Manifest>& ranks,
                             std::optional<uint64_t> running_ns) {
  uint64_t elapsed_ns = 0;
  std::map<std::string, std::vector<const Manifest*>> by_ending;
  for (const Manifest& rank : ranks) {
    elapsed_ns = std::max(elapsed_ns, rank.elapsed_ns.value_or(0));
    by_ending[ending_text(rank)].push_back(&rank);
  }
  if (by_ending.size() == 1) {
    Manifest job = ranks.front();
    if (job.elapsed_ns) job.elapsed_ns = elapsed_ns;
    return outcome_text(job, running_ns);
  }
  std::vector<std::string> clauses;
  for (const auto& [ending, alike] : by_ending) {
    std::vector<uint32_t> numbers;
    for (const Manifest* rank : alike) numbers.push_back(rank->rank.value_or(0));
    clauses.push_back(diagnose::ranks_text(numbers) + " " +
                      ending_text(*alike.front(), alike.size() > 1));
  }
  return fmt::format("{} ran {}: {}.", command_text(ranks.front().command), time_text(elapsed_ns),
                     fmt::join(clauses, "; "));
}

// Returns nothing unless a process is still running on this machine.
std::optional<uint64_t> running_ns_of(const model::Run& run) {
  std::optional<uint64_t> running_ns;
  for (const model::Process& process : run.processes) {
    if (process.ending != model::Ending::kRunning) continue;
    running_ns = std::max(running_ns.value_or(0), run.start_ns_of(process) + process.duration_ns);
  }
  return running_ns;
}

DeviceBusy busy_in(const model::TimeSplit& split) {
  return {static_cast<double>(split.busy_ns()) / static_cast<double>(split.elapsed_ns())};
}

std::string busy_text(const DeviceBusy& busy) {
  return fmt::format("Device busy {:.0f}%{}{}.", 100 * busy.share, busy.scope.empty() ? "" : " ",
                     busy.scope);
}

std::string region_headline_of(const Summary& summary) {
  const model::Process& process = summary.run.processes.front();
  return fmt::format("\"{}\" took {}. {}", process.region.value_or(""),
                     time_text(process.profile.split.elapsed_ns()),
                     summary.split ? busy_text(busy_in(*summary.split))
                     : summary.kernels.empty() && summary.transfers.empty()
                         ? "It gave no device any work."
                         : "No command was timed.");
}

std::string checks_text(const Summary& summary) {
  std::vector<std::string_view> checks;
  for (const diagnose::Rule* rule : summary.verdict.checks) {
    if (rule->severity() == diagnose::Severity::kFault && !rule->has(diagnose::kNothingRan)) {
      checks.push_back(rule->looks_for);
    }
  }
  if (checks.empty()) return " There was nothing to check.";
  std::string text =
      fmt::format(" Checked {}for {}", summary.verdict.is_complete ? "" : "what there is ",
                  fmt::join(checks, ", "));
  const auto calls_in = [](const std::vector<WorkRow>& rows) {
    uint64_t calls = 0;
    for (const WorkRow& row : rows) calls += row.calls;
    return calls;
  };
  if (!summary.kernels.empty() || !summary.transfers.empty()) {
    text += fmt::format(", over {} and {}", count_text(calls_in(summary.kernels), "kernel run"),
                        count_text(calls_in(summary.transfers), "transfer"));
  }
  uint64_t pending = 0;
  for (const model::Process& process : summary.run.processes) {
    pending = std::max(pending, process.backlog.peak_pending);
  }
  if (pending > 0)
    text += fmt::format(". At most {} waited at once", count_text(pending, "command"));
  return text + ".";
}

}  // namespace

std::optional<DeviceBusy> device_busy_of(const Summary& summary) {
  if (!summary.split) return std::nullopt;
  if (summary.loops.empty() || summary.run.view.is_narrowed()) return busy_in(*summary.split);
  const auto& [process, loop, step] = summary.main_loop();
  const uint64_t half_ns = process->profile.split.busy_ns() / 2;
  if (step.busy_ns == 0 || step.busy_ns * loop->steps < half_ns) {
    uint64_t busy_ns = 0;
    uint64_t steady_ns = 0;
    uint64_t loops = 0;
    for (const LoopRow& row : summary.loops) {
      if (row.process != process || row.step.busy_ns == 0) continue;
      busy_ns += row.step.busy_ns * row.loop->steady_steps();
      steady_ns += row.step.step_ns * row.loop->steady_steps();
      ++loops;
    }
    if (loops < 2 || busy_ns < half_ns) return busy_in(*summary.split);
    return DeviceBusy{static_cast<double>(busy_ns) / static_cast<double>(steady_ns),
                      fmt::format("in the steady steps of {} loops", loops)};
  }
  return DeviceBusy{loop->device_busy,
                    fmt::format("in {} of {}", count_text(loop->steady_steps(), "steady step"),
                                time_text(step.step_ns))};
}

std::optional<uint64_t> elapsed_ns_of(const model::Run& run) {
  std::optional<uint64_t> elapsed_ns;
  for (const model::Run::Result& result : run.results) {
    const model::Process* attached = run.attached_process(result.manifest);
    elapsed_ns = std::max(elapsed_ns,
                          attached != nullptr ? attached->duration_ns : result.manifest.elapsed_ns);
  }
  return elapsed_ns ? elapsed_ns : running_ns_of(run);
}

std::string ending_text(const Manifest& manifest, bool is_plural) {
  const char* was = is_plural ? "were" : "was";
  if (!manifest.elapsed_ns) return fmt::format("{} not seen to end", was);
  if (manifest.stopped_at_bytes) return fmt::format("{} stopped at the memory limit", was);
  if (!manifest.signal) return fmt::format("exited {}", manifest.exit_status.value_or(0));
  // glibc provides signal names only from version 2.32.
  constexpr std::array kNames = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  const size_t index = static_cast<size_t>(*manifest.signal) - 1;
  return index < kNames.size() ? fmt::format("{} ended by SIG{}", was, kNames[index])
                               : fmt::format("{} ended by signal {}", was, *manifest.signal);
}

std::vector<Banner> banners_of(const Summary& summary) {
  const Verdict& verdict = summary.verdict;
  if (summary.run.view.region != 0) return {};
  std::vector<Banner> banners;
  if (!verdict.failure.empty()) banners.push_back({Verdict::kProgramFailed, verdict.failure});
  if (!verdict.is_complete) {
    banners.push_back(
        {Verdict::kIncomplete,
         fmt::format("{}, so there may be faults that are not reported here.",
                     summary.run.has_ended() ? "Part of the run is missing from this result"
                                             : "This result does not reach the end of the run")});
  }
  if (verdict.has_faults) return banners;
  const char* but = summary.suppressed.empty() ? "" : ", apart from any that are suppressed";
  if (banners.empty()) {
    banners.push_back({Verdict::kClean, fmt::format("No faults found{}.", but)});
  } else if (!verdict.failure.empty()) {
    banners.front().text += fmt::format(" None of gpuwhy's findings explains that{}.", but);
  }
  banners.back().text += checks_text(summary);
  return banners;
}

std::string command_text(const std::vector<std::string>& command) {
  constexpr size_t kMaxColumns = 60;
  return truncated(printable(fmt::format("{}", fmt::join(command, " "))), kMaxColumns);
}

std::string gpu_users_text(const model::Run& run) {
  size_t processes = 0;
  std::set<uint32_t> ranks;
  for (const model::Process& process : run.processes) {
    if (!process.calls_gpu()) continue;
    ++processes;
    if (process.rank) ranks.insert(*process.rank);
  }
  if (processes <= 1) return "";
  return count_text(processes, ranks.size() == processes ? "rank" : "process");
}

std::string headline_of(const Summary& summary) {
  const model::Run& run = summary.run;
  if (run.view.region != 0) return region_headline_of(summary);
  const auto running_ns = running_ns_of(run);
  std::vector<std::string> sentences;
  std::map<std::string, std::vector<Manifest>> jobs;  // a job may be spread over several results
  for (const auto& [path, manifest, ranks] : run.results) {
    if (manifest.attached_pid) {
      sentences.push_back(attachment_text(manifest, run.attached_process(manifest)));
      continue;
    }
    if (ranks.empty()) sentences.push_back(outcome_text(manifest, running_ns));
    for (const Manifest& rank : ranks) jobs[manifest.job].push_back(rank);
  }
  for (const auto& job : jobs) sentences.push_back(job_outcome_text(job.second, running_ns));

  std::set<uint32_t> ranks;
  std::set<std::string_view> hosts;
  uint64_t host_bytes = 0;
  uint64_t device_bytes = 0;
  for (const model::Process& process : run.processes) {
    host_bytes = std::max(host_bytes, process.host_memory.peak_bytes);
    device_bytes = std::max(device_bytes, process.device_memory.peak_bytes);
    if (!process.rank) continue;
    ranks.insert(*process.rank);
    hosts.insert(process.host);
  }
  const char* each = ranks.size() > 1               ? " in one rank"
                     : !gpu_users_text(run).empty() ? " in one process"
                                                    : "";
  if (ranks.size() > 1) {
    sentences.push_back(fmt::format("{} on {}.", count_text(ranks.size(), "rank"),
                                    count_text(hosts.size(), "host")));
  }
  if (const auto busy = device_busy_of(summary)) sentences.push_back(busy_text(*busy));
  if (host_bytes > 0)
    sentences.push_back(fmt::format("Peak host memory {}{}.", size_text(host_bytes), each));
  // Show the job's total only if it is well above that of the largest process.
  if (const uint64_t job_bytes = model::peak_job_bytes(run);
      job_bytes > host_bytes + host_bytes / 8) {
    sentences.back() = fmt::format("Peak host memory {} in one {}, and {} in all{}.",
                                   size_text(host_bytes), ranks.size() > 1 ? "rank" : "process",
                                   size_text(job_bytes), hosts.size() > 1 ? " on one host" : "");
  }
  if (device_bytes > 0)
    sentences.push_back(fmt::format("Peak {}device memory {}{}.", run.was_attached() ? "new " : "",
                                    size_text(device_bytes), each));
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::string process_text(const model::Process& process) {
  std::vector<std::string> command = process.command;
  if (!command.empty()) command[0] = model::file_name_of(command[0]);
  return fmt::format("{}pid {}: {}", process.rank ? fmt::format("rank {}, ", *process.rank) : "",
                     process.pid, command_text(command));
}

}  // namespace gpuwhy::report
