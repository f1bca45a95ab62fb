#include <fmt/format.h>

#include <algorithm>

#include "diagnose/support/advice.hpp"
#include "diagnose/support/bound.hpp"
#include "diagnose/support/units.hpp"
#include "report/headline.hpp"
#include "report/text_finding.hpp"
#include "report/text_tables.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using diagnose::percent_text;
using diagnose::size_text;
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
  TimeTables(Page& page, const Summary& summary, bool everything)
      : page_(page), summary_(summary), run_(summary.run), everything_(everything) {}

  Legend write_all() {
    const bool has_step = write_step_tables(page_, summary_, everything_);
    if (!has_step || everything_) write_time_split();
    write_ranks_and_cards(page_, summary_, everything_);
    write_host_functions(page_, summary_, everything_);
    if (const std::string users = gpu_users_text(run_); !users.empty()) {
      page_.blank_line();
      page_.paragraph(
          0, {}, {fmt::format("These times and counts are summed over {}.", users), Style::kDim});
    }
    write_ranges();
    write_constructs();
    write_operators("Operators", false);
    if (everything_) write_operators("Modules, forward", true);
    write_work("Kernels", summary_.kernels, false);
    for (const bool of_vector_engines : {false, true}) write_counters(of_vector_engines);
    write_work("Transfers", summary_.transfers, true);
    write_api_calls();
    Legend legend;
    if (has_estimates_) {
      legend["~ "] =
          "Estimated from the commands that were timed; --timing all times every one. Counts are "
          "exact.";
    }
    if (has_untimed_)
      legend["- "] = "Not timed: timing was off or could not be had, or its end was not seen.";
    return legend;
  }

 private:
  void write(std::vector<Page::Row> rows) { write_table(page_, std::move(rows), everything_); }

  // A row can have more time than the run, which looks like a mistake. The first has the most.
  template <class Row>
  void note_overlap(const std::vector<Row>& rows, const char* summed_over) {
    if (rows.empty()) return;
    uint64_t elapsed_ns = 0;
    for (const model::Process& process : run_.processes) {
      if (!process.functions.empty() || !process.profile.ranges.empty())
        elapsed_ns += process.duration_ns;
    }
    if (rows.front().total_ns <= elapsed_ns) return;
    page_.paragraph(2, {}, {fmt::format("Times are summed over {}.", summed_over), Style::kDim});
  }

  void write_time_split() {
    if (!summary_.split) return;
    const model::TimeSplit& split = *summary_.split;
    has_estimates_ |= split.estimated;
    std::vector<Page::Row> rows = {
        {fmt::format(
             "Where {} went{}", time_text(split.elapsed_ns()),
             summary_.split_processes > 1
                 ? fmt::format(", summed over {} processes", count_text(summary_.split_processes))
                 : ""),
         "Time", "%"}};
    const auto add = [&](const char* name, uint64_t ns, bool is_exact = false) {
      rows.push_back({name, (split.estimated && !is_exact && ns > 0 ? "~" : "") + time_text(ns),
                      percent_text(ns, split.elapsed_ns())});
    };
    add("device busy with kernels", split.kernel_ns);
    add("transfers, and no kernel", split.transfer_ns);
    add("building or loading code", split.build_ns, true);
    add("host waiting, device idle", split.wait_ns);
    add("host working, device idle", split.idle_ns);
    write(rows);
    if (summary_.working_ns == 0 || 10 * summary_.working_ns > 9 * split.elapsed_ns()) return;
    page_.paragraph(2, {},
                    {fmt::format("From the first kernel to the last, less that building, it is {} "
                                 "and the device is busy {}%.",
                                 time_text(summary_.working_ns),
                                 percent_text(summary_.busy_while_working_ns, summary_.working_ns)),
                     Style::kDim});
  }

  void write_ranges() {
    std::vector<Page::Row> rows = {
        {"Ranges", "Time", "Calls", "On device", "Kernels", "Transfers"}};
    std::vector<Page::Row> marks = {{"Marks", "Calls"}};
    for (const model::Range& range : summary_.ranges) {
      const std::string name = range.domain.empty() || range.domain == range.name
                                   ? range.name
                                   : range.name + "@" + range.domain;
      if (range.is_mark) {
        marks.push_back({name, count_text(range.calls)});
        continue;
      }
      const auto count = [](uint64_t number) { return number > 0 ? count_text(number) : ""; };
      rows.push_back(
          {name, time_text(range.total_ns), count_text(range.calls),
           range.device_ns > 0 ? (range.estimated ? "~" : "") + time_text(range.device_ns) : "",
           count(range.launches), count(range.transfers)});
    }
    write(rows);
    note_overlap(summary_.ranges, "threads, and over ranges of one name that overlap");
    write(marks);
  }

  void write_constructs() {
    std::vector<Page::Row> rows = {
        {"OpenMP target constructs", "Ran on", "Calls", "Time", "Mapped", "Copied", "Kernels"}};
    for (const ConstructRow& row : summary_.constructs) {
      const model::ConstructRuns& runs = row.total;
      const bool is_region = runs.construct == model::Construct::kRegion;
      has_untimed_ |= runs.timed_runs == 0;
      rows.push_back(
          {(is_region ? "" : fmt::format("{}, ", name_of(runs.construct))) +
               place_text(run_.stacks[runs.stack].site),
           placement_text(row), count_text(runs.runs),
           runs.timed_runs > 0 ? time_text(runs.total_ns) : "-",
           runs.mapped_bytes > 0 ? size_text(runs.mapped_bytes) : "",
           runs.copies > 0 ? size_text(runs.to_device_bytes + runs.from_device_bytes) : "",
           runs.kernel_ns > 0 ? time_text(runs.kernel_ns) : ""});
    }
    write(rows);
  }

  void write_operators(const char* heading, bool are_modules) {
    const uint64_t all_ns = sum_of(summary_.kernels, &WorkRow::total_ns) +
                            sum_of(summary_.transfers, &WorkRow::total_ns);
    uint64_t listed_ns = 0;
    std::vector<Page::Row> rows = {{heading, "On device", "%", "Commands"}};
    for (const OperatorRow& row : summary_.operators) {
      if (row.is_module != are_modules || row.device_ns == 0) continue;
      listed_ns += row.device_ns;
      rows.push_back(
          {fmt::format("{} at {}", row.name, diagnose::line_text(run_.stacks[row.stack])),
           time_text(row.device_ns), percent_text(row.device_ns, all_ns),
           count_text(row.commands)});
    }
    // The kernels of a graph or of compiled code have no operator, and the rest would mislead.
    if (everything_ || 2 * listed_ns >= all_ns) write(rows);
  }

  void write_work(const char* heading, const std::vector<WorkRow>& work, bool with_bytes) {
    const uint64_t all_ns = sum_of(work, &WorkRow::total_ns);
    std::vector<Page::Row> rows = {{heading, "Time", "Calls", with_bytes ? "Size" : "%", "Avg",
                                    with_bytes ? "Speed" : "Latency", "Min", "Max"}};
    for (const WorkRow& row : work) {
      const auto time = [&](uint64_t ns) { return row.timed > 0 ? time_text(ns) : "-"; };
      const bool estimated = row.timed > 0 && row.is_estimated();
      const auto speed = row.bytes_per_second();
      const auto latency = row.mean_latency_ns();
      has_estimates_ |= estimated;
      has_untimed_ |= row.timed == 0;
      rows.push_back({short_name(row.name), (estimated ? "~" : "") + time(row.total_ns),
                      count_text(row.calls),
                      with_bytes ? size_text(row.bytes) : percent_text(row.total_ns, all_ns),
                      time(row.total_ns / std::max<uint64_t>(row.finished, 1)),
                      with_bytes ? (speed ? size_text(*speed) + "/s" : "")
                                 : (latency ? time_text(*latency) : ""),
                      time(row.min_ns), time(row.max_ns)});
    }
    write(rows);
    note_overlap(work, "queues and devices");
  }

  void write_counters(bool of_vector_engines) {
    using model::Gauge;
    std::vector<Page::Row> rows = {
        of_vector_engines ? Page::Row{"Vector engines", "Bound by", "Active", "Stalled", "Idle",
                                      "Occupancy", "L3 cache", "Bandwidth"}
                          : Page::Row{"Counters", "Bound by", "Active", "Stalled", "Occupancy",
                                      "Float", "Bandwidth"}};
    std::vector<std::string> verdicts;
    for (const WorkRow& row : summary_.kernels) {
      const model::KernelCounters& counters = row.counters;
      if (counters.readings() == 0 || row.api->has_vector_engines != of_vector_engines) continue;
      const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
      const auto speed = [](std::optional<uint64_t> bytes) {
        return bytes ? size_text(*bytes) + "/s" : "";
      };
      const diagnose::Bottleneck verdict = diagnose::judge_counters(counters, row.api);
      const std::string occupancy = percent(counters.share(Gauge::kOccupancy));
      Page::Row& cells =
          rows.emplace_back(Page::Row{short_name(row.name), std::string(verdict.bound)});
      if (of_vector_engines) {
        cells.insert(
            cells.end(),
            {percent(counters.issuing_share()), percent(counters.waiting_share()),
             percent(counters.idle_share()), occupancy, speed(counters.cache_bytes_per_second())});
      } else {
        cells.insert(
            cells.end(),
            {percent(counters.share(Gauge::kActivity)), percent(counters.stall_share()), occupancy,
             percent(std::max({counters.share(Gauge::kFloat32), counters.share(Gauge::kFloat64),
                               counters.share(Gauge::kTensor)}))});
      }
      cells.push_back(speed(counters.bytes_per_second()));
      if (everything_ || verdicts.size() < kVerdictsShown) {
        verdicts.push_back(
            fmt::format("{}: {} {}", short_name(row.name), verdict.reason, verdict.advice));
      }
    }
    write(rows);
    for (const std::string& verdict : verdicts) page_.paragraph(2, {"> ", Style::kDim}, {verdict});
  }

  void write_api_calls() {
    const uint64_t all_ns = sum_of(summary_.api_calls, &model::ApiFunction::total_ns);
    std::vector<Page::Row> rows = {{"API calls", "Time", "Calls", "%", "Avg", "Failed"}};
    for (const auto& row : summary_.api_calls) {
      rows.push_back({row.name, time_text(row.total_ns), count_text(row.calls),
                      percent_text(row.total_ns, all_ns), time_text(row.total_ns / row.calls),
                      row.failed > 0 ? count_text(row.failed) : ""});
    }
    write(rows);
    note_overlap(summary_.api_calls, "threads");
  }

  Page& page_;
  const Summary& summary_;
  const model::Run& run_;
  bool everything_;
  bool has_estimates_ = false;
  bool has_untimed_ = false;
};

}  // namespace

Legend write_time_tables(Page& page, const Summary& summary, bool everything) {
  return TimeTables(page, summary, everything).write_all();
}

}  // namespace gpuwhy::report
