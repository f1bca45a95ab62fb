#include "report/summary.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnose/diagnose.hpp"
#include "report/notes.hpp"

namespace gpuwhy::report {
namespace {

using model::CommandKind;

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

void add_to(WorkRow& row, const model::Work& work) {
  if (work.times.timed() > 0) {
    row.min_ns = row.timed == 0 ? work.times.min_ns() : std::min(row.min_ns, work.times.min_ns());
  }
  if (work.largest_launch &&
      (!row.largest_launch || work.largest_launch->threads() > row.largest_launch->threads())) {
    row.largest_launch = work.largest_launch;
  }
  row.calls += work.calls;
  row.finished += work.times.timed() > 0 ? work.times.finished() : 0;
  row.timed += work.times.timed();
  row.bytes += work.bytes;
  row.total_ns += work.times.total_ns();
  row.max_ns = std::max(row.max_ns, work.times.max_ns());
}

template <class Row>
using Rows = std::map<std::pair<std::string, std::string>, Row>;

template <class Row>
Row& row_for(Rows<Row>& rows, const std::string& name, const std::string& api) {
  Row& row = rows[{name, api}];
  row.name = name;
  row.api = api;
  return row;
}

template <class Row>
std::vector<Row> most_time_first(const Rows<Row>& rows) {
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

}  // namespace

Summary summarize(const model::Run& run) {
  Rows<WorkRow> kernels;
  Rows<WorkRow> transfers;
  Rows<model::ApiFunction> api_calls;
  for (const model::Process& process : run.processes) {
    for (const model::Work& work : process.work) {
      if (work.kind == CommandKind::kKernel) add_to(row_for(kernels, work.name, work.api), work);
      if (const char* direction = direction_of(work.kind)) {
        add_to(row_for(transfers, direction, ""), work);
      }
    }
    for (const model::ApiFunction& function : process.functions) {
      model::ApiFunction& row = row_for(api_calls, function.name, function.api);
      row.calls += function.calls;
      row.failed += function.failed;
      row.total_ns += function.total_ns;
    }
  }
  Summary summary{run,
                  diagnose::diagnose(run),
                  most_time_first(kernels),
                  most_time_first(transfers),
                  most_time_first(api_calls),
                  constructs_of(run)};
  summary.notes = notes_on(run, summary.findings);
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
