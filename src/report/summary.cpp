#include "report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/jax_tracing.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/savings.hpp"
#include "model/count.hpp"
#include "report/notes.hpp"

namespace gpuwhy::report {
namespace {

using model::CommandKind;

void add_to(WorkRow& row, const model::Work& work) {
  if (work.times.timed() > 0) {
    row.min_ns = row.timed == 0 ? work.times.min_ns() : std::min(row.min_ns, work.times.min_ns());
  }
  if (work.largest_launch &&
      (!row.largest_launch || work.largest_launch->threads() > row.largest_launch->threads())) {
    row.largest_launch = work.largest_launch;
  }
  row.counters.add(work.counters);
  row.calls += work.calls;
  row.finished += work.times.timed() > 0 ? work.times.finished() : 0;
  row.timed += work.times.timed();
  row.bytes += work.bytes;
  if (work.times.timed() > 0 && work.calls > 0)
    row.finished_bytes += static_cast<double>(work.bytes) *
                          static_cast<double>(work.times.finished()) /
                          static_cast<double>(work.calls);
  row.latency_ns += work.latency_ns;
  row.total_ns += work.times.total_ns();
  row.max_ns = std::max(row.max_ns, work.times.max_ns());
}

template <class Row>
using Rows = std::map<std::pair<std::string, std::string>, Row>;

template <class Row>
Row& row_for(Rows<Row>& rows, const std::string& name, model::Api api) {
  Row& row = rows[{name, std::string(api->name)}];
  row.name = name;
  row.api = api;
  return row;
}

template <class Key, class Row>
std::vector<Row> most_time_first(const std::map<Key, Row>& rows) {
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const auto& entry : rows) sorted.push_back(entry.second);
  std::stable_sort(sorted.begin(), sorted.end(), [](const Row& a, const Row& b) {
    return std::tie(a.total_ns, a.calls) > std::tie(b.total_ns, b.calls);
  });
  return sorted;
}

void add_to(ConstructRow& row, const model::ConstructRuns& runs, const model::Process& process) {
  model::ConstructRuns& total = row.total;
  using Runs = model::ConstructRuns;
  for (uint64_t Runs::*field :
       {&Runs::runs, &Runs::timed_runs, &Runs::total_ns, &Runs::mapped_bytes,
        &Runs::to_device_bytes, &Runs::from_device_bytes, &Runs::copies, &Runs::launches,
        &Runs::kernel_ns}) {
    total.*field += runs.*field;
  }
  total.most_teams = std::max(total.most_teams, runs.most_teams);
  if (runs.placement == model::Placement::kDevice) row.devices.insert(runs.device);
  for (const uint32_t work : runs.kernels) row.kernels.insert(process.work[work].name);
}

std::vector<ConstructRow> constructs_of(const model::Run& run) {
  std::map<std::tuple<std::string, model::Construct, model::Placement>, size_t> places;
  std::vector<ConstructRow> rows;
  for (const model::Process& process : run.processes) {
    for (const model::ConstructRuns& runs : process.constructs) {
      if (!runs.is_shown) continue;
      const auto [place, added] = places.try_emplace(
          {run.stacks[runs.stack].site_key(), runs.construct, runs.placement}, rows.size());
      if (added)
        rows.push_back(
            {{.construct = runs.construct, .stack = runs.stack, .placement = runs.placement}});
      add_to(rows[place->second], runs, process);
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return a.total.total_ns > b.total.total_ns;
  });
  return rows;
}

std::vector<model::Range> ranges_of(const model::Run& run) {
  std::map<std::tuple<bool, std::string, std::string>, model::Range> rows;
  for (const model::Process& process : run.processes) {
    for (const model::Range& range : process.profile.ranges) {
      if (range.calls == 0) continue;
      model::Range& row = rows.try_emplace({range.is_mark, range.name, range.domain},
                                           model::Range{range.domain, range.name, range.is_mark})
                              .first->second;
      using model::Range;
      for (uint64_t Range::*field : {&Range::calls, &Range::total_ns, &Range::launches,
                                     &Range::transfers, &Range::device_ns}) {
        row.*field += range.*field;
      }
      row.estimated |= range.estimated;
    }
  }
  return most_time_first(rows);
}

std::vector<LoopRow> loops_of(const model::Run& run) {
  constexpr uint64_t kLeastShareDivisor = 100;
  std::vector<LoopRow> rows;
  for (const model::Process& process : run.processes) {
    uint64_t longest_ns = 0;
    const bool has_kernels = std::ranges::any_of(process.loops, &model::Loop::launches_kernels);
    const auto compilations = diagnose::jax_compilations_in(process, run.stacks);
    for (const model::Loop& loop : process.loops) {
      if (std::ranges::any_of(compilations, [&](const diagnose::Compilation& each) {
            return each.start_ns <= loop.warm_ns && loop.end_ns <= each.end_ns;
          }))
        continue;
      // A brief loop that is seen only by its allocations may be a decoder's or a compiler's, and
      // not the program's own.
      const bool is_aside =
          loop.commands_per_step == 0 && 10 * loop.total_ns < process.duration_ns &&
          (has_kernels ||
           diagnose::compiler_in(run.stacks[process.beat(loop.clock).stack]) != nullptr);
      if (run.view.region != 0 || is_aside || kLeastShareDivisor * loop.total_ns < longest_ns ||
          process.is_part_of_another(loop))
        continue;
      rows.push_back({&process, &loop});
      longest_ns = std::max(longest_ns, loop.total_ns);
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](const LoopRow& a, const LoopRow& b) {
    return std::pair(a.process->calls_gpu(), a.loop->total_ns) >
           std::pair(b.process->calls_gpu(), b.loop->total_ns);
  });
  constexpr size_t kMostProfiled = 8;
  for (LoopRow& row : std::span(rows).first(std::min(rows.size(), kMostProfiled))) {
    uint64_t first_ns = row.loop->start_ns;
    // A brief loop, such as one that copies a model to the device, is part of the start-up.
    for (const LoopRow& other : rows) {
      if (other.process == row.process && 10 * other.loop->total_ns >= row.loop->total_ns &&
          (other.loop->commands_per_step > 0 || row.loop->commands_per_step == 0))
        first_ns = std::min(first_ns, other.loop->start_ns);
    }
    row.step = step_profile_of(*row.loop, first_ns, *row.process, run);
  }
  return rows;
}

void add_split(Summary& summary, const model::Profile& profile) {
  if (profile.split.busy_ns() == 0) return;
  using model::TimeSplit;
  TimeSplit& split = summary.split ? *summary.split : summary.split.emplace();
  for (uint64_t TimeSplit::*field :
       {&TimeSplit::kernel_ns, &TimeSplit::transfer_ns, &TimeSplit::build_ns, &TimeSplit::wait_ns,
        &TimeSplit::idle_ns}) {
    split.*field += profile.split.*field;
  }
  split.estimated |= profile.split.estimated;
  summary.all_wait_ns += profile.all_wait_ns;
  summary.working_ns += profile.working_ns;
  summary.busy_while_working_ns += profile.busy_while_working_ns();
  ++summary.split_processes;
}

void suppress(Summary& summary, const Suppressions& suppressions) {
  Suppressor suppressor(suppressions);
  for (diagnose::Finding& finding : std::exchange(summary.findings, {})) {
    const bool is_known = suppressor.covers(finding.id, summary.run.stacks[finding.stack].frames);
    (is_known ? summary.suppressed : summary.findings).push_back(std::move(finding));
  }
  suppressor.add_notes(summary.notes);
}

}  // namespace

const LoopRow& Summary::main_loop() const {
  const auto with_kernels = std::ranges::find_if(loops, [&](const LoopRow& row) {
    return row.loop->launches_kernels && row.process == loops.front().process;
  });
  return loops.front().loop->commands_per_step == 0 && with_kernels != loops.end() ? *with_kernels
                                                                                   : loops.front();
}

std::optional<uint64_t> WorkRow::mean_latency_ns() const {
  return timed > 0 && api->shows_latency ? std::optional(latency_ns / timed) : std::nullopt;
}

std::optional<uint64_t> WorkRow::bytes_per_second() const {
  // A mapping need not copy anything.
  if (total_ns == 0 || bytes == 0 || name.starts_with("map")) return std::nullopt;
  return model::to_count(1e9 * finished_bytes / static_cast<double>(total_ns));
}

const char* direction_of(CommandKind kind) {
  switch (kind) {
    case CommandKind::kHostToDevice: return "host-to-device";
    case CommandKind::kDeviceToHost: return "device-to-host";
    case CommandKind::kDeviceToDevice: return "device-to-device";
    case CommandKind::kHostToHost: return "host-to-host";
    case CommandKind::kFill: return "fill";
    case CommandKind::kMapForReading: return "map-for-reading";
    case CommandKind::kMapForWriting: return "map-for-writing";
    case CommandKind::kUnmap: return "unmap";
    default: return nullptr;
  }
}

std::string complaint_about_range(const model::Run& run, const std::string& given) {
  constexpr size_t kNamesListed = 12;
  std::set<std::string> names;
  for (const model::Process& process : run.processes) {
    for (const model::Range& range : process.profile.ranges) {
      if (range.is_called(given)) return "";
      if (names.size() < kNamesListed) names.insert(fmt::format("\"{}\"", range.name));
    }
  }
  if (given.empty()) return "";
  return fmt::format("no range is called \"{}\"; {}", given,
                     names.empty() ? "the program marked none, with NVTX or ITT"
                                   : fmt::format("the program has {}{}", fmt::join(names, ", "),
                                                 names.size() == kNamesListed ? ", ..." : ""));
}

Summary summarize(const model::Run& run, const Suppressions& suppressions) {
  Rows<WorkRow> kernels;
  Rows<WorkRow> transfers;
  Rows<model::ApiFunction> api_calls;
  for (const model::Process& process : run.processes) {
    for (const model::Work& work : process.work) {
      if (!work.is_shown) continue;
      if (work.kind == CommandKind::kKernel) add_to(row_for(kernels, work.name, work.api), work);
      if (const char* direction = direction_of(work.kind)) {
        add_to(row_for(transfers, direction, {}), work);
      }
    }
    for (const model::ApiFunction& function : process.functions) {
      if (function.shown_calls == 0) continue;
      model::ApiFunction& row = row_for(api_calls, function.name, function.api);
      row.calls += function.shown_calls;
      row.failed += function.shown_failed;
      row.total_ns += function.shown_ns;
    }
  }
  Summary summary{run,
                  diagnose::diagnose(run),
                  most_time_first(kernels),
                  most_time_first(transfers),
                  most_time_first(api_calls),
                  constructs_of(run),
                  ranges_of(run),
                  loops_of(run),
                  diagnose::steps_of_ranks(run),
                  host_profile_of(run),
                  operators_of(run)};
  for (const model::Process& process : run.processes) add_split(summary, process.profile);
  if (run.view.region != 0) {  // Only hints about time are limited to what is in view.
    std::erase_if(summary.findings, [](const diagnose::Finding& finding) {
      return diagnose::saving_ns_of(finding) == 0 || finding.rule->has(diagnose::kOfWholeRun);
    });
  }
  summary.notes = notes_on(run, summary.findings);
  suppress(summary, suppressions);
  summary.verdict = judge(run, summary.findings);
  return summary;
}

std::vector<uint32_t> ranks_of(const diagnose::Finding& finding) {
  std::set<uint32_t> ranks;
  for (const model::Process* process : finding.processes) {
    if (process->rank) ranks.insert(*process->rank);
  }
  return {ranks.begin(), ranks.end()};
}

const char* name_of(model::Construct construct) {
  switch (construct) {
    case model::Construct::kDataBegin: return "data";
    case model::Construct::kEnterData: return "enter-data";
    case model::Construct::kExitData: return "exit-data";
    case model::Construct::kUpdate: return "update";
    case model::Construct::kCopy: return "memcpy";
    default: return "region";
  }
}

const char* name_of(model::Placement placement) {
  switch (placement) {
    case model::Placement::kDevice: return "device";
    case model::Placement::kHost: return "host";
    case model::Placement::kHostByChoice: return "host-by-choice";
    default: return "refused";
  }
}

const char* name_of(diagnose::Severity severity) {
  return severity == diagnose::Severity::kFault ? "fault" : "hint";
}

}  // namespace gpuwhy::report
