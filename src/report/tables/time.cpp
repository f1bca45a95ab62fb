#include <fmt/format.h>

#include <algorithm>

#include "diagnose/support/advice.hpp"
#include "diagnose/support/bound.hpp"
#include "diagnose/support/units.hpp"
#include "report/headline.hpp"
#include "report/tables/tables.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using diagnose::percent_text;
using diagnose::time_text;

constexpr size_t kVerdictsShown = 3;

std::string placement_text(const ConstructRow& row) {
  switch (row.total.placement) {
    case model::Placement::kDevice:
      return row.devices.size() == 1 ? fmt::format("device {}", *row.devices.begin())
                                     : count_text(row.devices.size(), "device");
    case model::Placement::kHost:
      return row.total.construct == model::Construct::kRegion ? "the CPU" : "no device";
    case model::Placement::kHostByChoice: return "CPU, chosen";
    default: return "refused";
  }
}

class TimeTables {
 public:
  TimeTables(Tables& tables, const Summary& summary)
      : tables_(tables), summary_(summary), run_(summary.run), everything_(tables.has_everything) {}

  void add_all() {
    const bool has_step = add_step_tables(tables_, summary_);
    if (!has_step || everything_) add_time_split();
    add_ranks_and_cards(tables_, summary_);
    add_host_functions(tables_, summary_);
    if (const std::string users = gpu_users_text(run_); !users.empty())
      tables_.sums = fmt::format("These times and counts are summed over {}.", users);
    add_ranges();
    add_constructs();
    add_operators("operators", "Operators", false);
    if (everything_) add_operators("modules", "Modules, forward", true);
    add_work(summary_.kernels, EventKind::kKernel);
    for (const bool of_vector_engines : {false, true}) add_counters(of_vector_engines);
    add_work(summary_.transfers, EventKind::kTransfer);
    add_api_calls();
    if (has_estimates_) {
      tables_.legend["~ "] =
          "Estimated from the commands that were timed; --timing all times every one. Counts are "
          "exact.";
    }
    if (has_untimed_)
      tables_.legend["- "] =
          "Not timed: timing was off or could not be had, or its end was not seen.";
  }

 private:
  Table& add_summed(std::string_view id, std::vector<Table::Row> rows) {
    Table& table = tables_.add(id, std::move(rows));
    table.is_summed = true;
    return table;
  }

  // Adds a note if a row has more time than the whole run, which would look like a mistake. The
  // first row has the most time.
  template <class Row>
  void note_overlap(Table& table, const std::vector<Row>& rows, const char* summed_over) {
    if (rows.empty()) return;
    uint64_t elapsed_ns = 0;
    for (const model::Process& process : run_.processes) {
      if (!process.functions.empty() || !process.profile.ranges.empty())
        elapsed_ns += process.duration_ns;
    }
    if (rows.front().total_ns <= elapsed_ns) return;
    table.notes.push_back(fmt::format("Times are summed over {}.", summed_over));
  }

  void add_time_split() {
    if (!summary_.split) return;
    const model::TimeSplit& split = *summary_.split;
    has_estimates_ |= split.estimated;
    std::vector<Table::Row> rows = {
        {fmt::format(
             "Where {} went{}", time_text(split.elapsed_ns()),
             summary_.split_processes > 1
                 ? fmt::format(", summed over {} processes", count_text(summary_.split_processes))
                 : ""),
         "Time", "%"}};
    const auto add = [&](const char* name, uint64_t ns, bool is_exact = false) {
      rows.push_back({name, time_cell(ns, split.estimated && !is_exact && ns > 0),
                      percent_cell(ns, split.elapsed_ns())});
    };
    add("device busy with kernels", split.kernel_ns);
    add("transfers, and no kernel", split.transfer_ns);
    add("building or loading code", split.build_ns, true);
    add("host waiting, device idle", split.wait_ns);
    add("host elsewhere, device idle", split.idle_ns);
    Table& table = tables_.add("split", rows);
    if (summary_.working_ns == 0 || 10 * summary_.working_ns > 9 * split.elapsed_ns()) return;
    table.notes.push_back(
        fmt::format("From the first kernel to the last, less that building, it is {} "
                    "and the device is busy {}%.",
                    time_text(summary_.working_ns),
                    percent_text(summary_.busy_while_working_ns, summary_.working_ns)));
  }

  void add_ranges() {
    std::vector<Table::Row> rows = {
        {"Ranges", "Time", "Calls", "On device", "Kernels", "Transfers"}};
    std::vector<Table::Row> marks = {{"Marks", "Calls"}};
    for (const model::Range& range : summary_.ranges) {
      const std::string name = range_text(range.name, range.domain);
      if (range.is_mark) {
        marks.push_back({Cell(name).leading_to({name, EventKind::kMark}), count_cell(range.calls)});
        continue;
      }
      const auto count = [](uint64_t number) { return number > 0 ? count_cell(number) : Cell(); };
      rows.push_back({Cell(name).leading_to({name, EventKind::kRange}), time_cell(range.total_ns),
                      count_cell(range.calls),
                      range.device_ns > 0 ? time_cell(range.device_ns, range.estimated) : Cell(),
                      count(range.launches), count(range.transfers)});
    }
    note_overlap(add_summed("ranges", rows), summary_.ranges,
                 "threads, and over ranges of one name that overlap");
    add_summed("marks", marks);
  }

  void add_constructs() {
    std::vector<Table::Row> rows = {
        {"OpenMP target constructs", "Ran on", "Calls", "Time", "Mapped", "Copied", "Kernels"}};
    for (const ConstructRow& row : summary_.constructs) {
      const model::ConstructRuns& runs = row.total;
      const bool is_region = runs.construct == model::Construct::kRegion;
      has_untimed_ |= runs.timed_runs == 0;
      const std::string place = place_text(run_.stacks[runs.stack].site);
      rows.push_back(
          {Cell((is_region ? "" : fmt::format("{}, ", name_of(runs.construct))) + place)
               .leading_to({place, EventKind::kConstruct}),
           placement_text(row), count_cell(runs.runs),
           runs.timed_runs > 0 ? time_cell(runs.total_ns) : "-",
           runs.mapped_bytes > 0 ? size_cell(runs.mapped_bytes) : "",
           runs.copies > 0 ? size_cell(runs.to_device_bytes + runs.from_device_bytes) : "",
           runs.kernel_ns > 0 ? time_cell(runs.kernel_ns) : ""});
    }
    add_summed("constructs", rows);
  }

  void add_operators(std::string_view id, const char* heading, bool are_modules) {
    const uint64_t all_ns = sum_of(summary_.kernels, &WorkRow::total_ns) +
                            sum_of(summary_.transfers, &WorkRow::total_ns);
    uint64_t listed_ns = 0;
    std::vector<Table::Row> rows = {{heading, "On device", "%", "Commands"}};
    for (const OperatorRow& row : summary_.operators) {
      if (row.is_module != are_modules || row.device_ns == 0) continue;
      listed_ns += row.device_ns;
      const model::Stack& stack = run_.stacks[row.stack];
      rows.push_back({Cell(fmt::format("{} at {}", row.name, diagnose::line_text(stack)))
                          .leading_to({place_text(stack.site)}),
                      time_cell(row.device_ns), percent_cell(row.device_ns, all_ns),
                      count_cell(row.commands)});
    }
    // Kernels of a graph or of compiled code have no operator, so the table would mislead if it
    // covered less than half of the time.
    if (everything_ || 2 * listed_ns >= all_ns) add_summed(id, rows);
  }

  void add_work(const std::vector<WorkRow>& work, EventKind kind) {
    const bool with_bytes = kind == EventKind::kTransfer;
    const uint64_t all_ns = sum_of(work, &WorkRow::total_ns);
    std::vector<Table::Row> rows = {{with_bytes ? "Transfers" : "Kernels", "Time", "Calls",
                                     with_bytes ? "Size" : "%", "Avg",
                                     with_bytes ? "Speed" : "Latency", "Min", "Max"}};
    for (const WorkRow& row : work) {
      const auto time = [&](uint64_t ns, bool is_estimate = false) {
        return row.timed > 0 ? time_cell(ns, is_estimate) : "-";
      };
      const std::string name = short_name(row.name);
      const auto latency = row.mean_latency_ns();
      has_estimates_ |= row.timed > 0 && row.is_estimated();
      has_untimed_ |= row.timed == 0;
      rows.push_back(
          {Cell(name).leading_to({name, kind}), time(row.total_ns, row.is_estimated()),
           count_cell(row.calls),
           with_bytes ? size_cell(row.bytes) : percent_cell(row.total_ns, all_ns),
           time(row.total_ns / std::max<uint64_t>(row.finished, 1)),
           with_bytes ? speed_cell(row.bytes_per_second()) : (latency ? time_cell(*latency) : ""),
           time(row.min_ns),
           row.timed > 0 ? time(row.max_ns).leading_to({name, kind, true}) : "-"});
    }
    Table& table = add_summed(with_bytes ? "transfers" : "kernels", rows);
    note_overlap(table, work, "queues and devices");
    for (const WorkRow& row : work) {
      if (with_bytes && row.timed > 0 && 10 * row.finished < 9 * row.calls)
        table.notes.push_back(fmt::format("The times of {} cover only {} of its calls.", row.name,
                                          diagnose::count_text(row.finished)));
    }
  }

  void add_counters(bool of_vector_engines) {
    using model::Gauge;
    std::vector<Table::Row> rows = {
        of_vector_engines ? Table::Row{"Vector engines", "Bound by", "Active", "Stalled", "Idle",
                                       "Occupancy", "L3 cache", "Bandwidth"}
                          : Table::Row{"Counters", "Bound by", "Active", "Stalled", "Occupancy",
                                       "Float", "Bandwidth"}};
    std::vector<std::string> verdicts;
    for (const WorkRow& row : summary_.kernels) {
      const model::KernelCounters& counters = row.counters;
      if (counters.readings() == 0 || row.api->has_vector_engines != of_vector_engines) continue;
      const diagnose::Bottleneck verdict = diagnose::judge_counters(counters, row.api);
      const Cell occupancy = share_cell(counters.share(Gauge::kOccupancy));
      Table::Row& cells =
          rows.emplace_back(Table::Row{short_name(row.name), std::string(verdict.bound)});
      if (of_vector_engines) {
        cells.insert(cells.end(),
                     {share_cell(counters.issuing_share()), share_cell(counters.waiting_share()),
                      share_cell(counters.idle_share()), occupancy,
                      speed_cell(counters.cache_bytes_per_second())});
      } else {
        cells.insert(
            cells.end(),
            {share_cell(counters.share(Gauge::kActivity)), share_cell(counters.stall_share()),
             occupancy,
             share_cell(std::max({counters.share(Gauge::kFloat32), counters.share(Gauge::kFloat64),
                                  counters.share(Gauge::kTensor)}))});
      }
      cells.push_back(speed_cell(counters.bytes_per_second()));
      if (everything_ || verdicts.size() < kVerdictsShown) {
        verdicts.push_back(
            fmt::format("{}: {} {}", short_name(row.name), verdict.reason, verdict.advice));
      }
    }
    add_summed(of_vector_engines ? "vector-engines" : "counters", rows).verdicts = verdicts;
  }

  void add_api_calls() {
    const uint64_t all_ns = sum_of(summary_.api_calls, &model::ApiFunction::total_ns);
    std::vector<Table::Row> rows = {{"API calls", "Time", "Calls", "%", "Avg", "Failed"}};
    for (const auto& row : summary_.api_calls) {
      rows.push_back({Cell(row.name).leading_to({row.name, EventKind::kCall}),
                      time_cell(row.total_ns), count_cell(row.calls),
                      percent_cell(row.total_ns, all_ns), time_cell(row.total_ns / row.calls),
                      row.failed > 0 ? count_cell(row.failed) : ""});
    }
    note_overlap(add_summed("calls", rows), summary_.api_calls, "threads");
  }

  Tables& tables_;
  const Summary& summary_;
  const model::Run& run_;
  bool everything_;
  bool has_estimates_ = false;
  bool has_untimed_ = false;
};

}  // namespace

void add_time_tables(Tables& tables, const Summary& summary) {
  TimeTables(tables, summary).add_all();
}

}  // namespace gpuwhy::report
