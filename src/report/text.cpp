// The report that a person reads: what happened, the findings, then the tables.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/bound.hpp"
#include "diagnose/support/plots.hpp"
#include "diagnose/support/pools.hpp"
#include "diagnose/support/units.hpp"
#include "report/formats.hpp"
#include "report/headline.hpp"
#include "report/page.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using diagnose::percent_text;
using diagnose::size_text;
using diagnose::time_text;
using model::Process;

constexpr size_t kRowsShown = 8;
constexpr size_t kVerdictsShown = 3;

template <class Row>
uint64_t sum_of(const std::vector<Row>& rows, uint64_t Row::*field) {
  return std::accumulate(rows.begin(), rows.end(), uint64_t{0},
                         [&](uint64_t sum, const Row& row) { return sum + row.*field; });
}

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

class TextReport {
 public:
  TextReport(const Summary& summary, const TextOptions& options)
      : summary_(summary),
        run_(summary.run),
        everything_(options.everything),
        page_(options.terminal) {
    for (const Process& process : run_.processes) processes_.push_back(&process);
    std::stable_sort(processes_.begin(), processes_.end(),
                     [](auto* a, auto* b) { return a->peak_rss_bytes > b->peak_rss_bytes; });
  }

  std::string write() {
    write_headline();
    for (const std::string& note : summary_.notes) {
      page_.paragraph(0, {"Note:   ", Style::kHint}, {note});
    }
    for (const auto& finding : summary_.findings) {
      page_.blank_line();
      write_finding(page_, finding, run_.stacks, everything_);
    }
    const bool has_fault =
        !summary_.findings.empty() && summary_.findings[0].severity == diagnose::Severity::kFault;
    const bool is_whole_run = run_.view.region == 0;
    if (!has_fault && !processes_.empty() && is_whole_run) write_all_clear();
    write_time_split();
    write_ranges();
    write_constructs();
    write_work("Kernels", summary_.kernels, false);
    write_counters();
    write_work("Transfers", summary_.transfers, true);
    write_api_calls();
    if (is_whole_run) {
      write_host_memory();
      write_largest_holders();
      write_device_lines();
      write_processes();
    }
    write_legend();
    return page_.text();
  }

 private:
  void write_headline() {
    page_.paragraph(0, {"gpuwhy: ", Style::kBold}, {headline_of(summary_)});
    std::set<std::string> devices;
    for (const Process* process : processes_) {
      for (const model::Device& device : process->devices) devices.insert(device.name);
    }
    if (!devices.empty()) {
      page_.paragraph(0, {"Device: ", Style::kBold}, {fmt::format("{}", fmt::join(devices, ", "))});
    }
  }

  void write_all_clear() {
    const bool heap_off = processes_[0]->heap == format::HeapMode::kOff;
    std::vector<std::string_view> checks;
    for (const diagnose::Rule& rule : diagnose::kRules) {
      if (rule.severity == diagnose::Severity::kHint || rule.looks_for.empty()) continue;
      if (rule.id == "offload-fallback" && summary_.constructs.empty()) continue;
      if (rule.id == "host-leak" ? !heap_off : !summary_.api_calls.empty()) {
        checks.push_back(rule.looks_for);
      }
    }
    std::string text = checks.empty() ? "There was nothing to check"
                                      : fmt::format("Checked for {}", fmt::join(checks, ", "));
    uint64_t pending = 0;
    for (const Process* process : processes_) {
      pending = std::max(pending, process->backlog.peak_pending);
    }
    if (!summary_.kernels.empty() || !summary_.transfers.empty()) {
      text += fmt::format(", over {} and {}",
                          count_text(sum_of(summary_.kernels, &WorkRow::calls), "kernel run"),
                          count_text(sum_of(summary_.transfers, &WorkRow::calls), "transfer"));
    }
    if (pending > 0)
      text += fmt::format(". At most {} waited at once", count_text(pending, "command"));
    page_.blank_line();
    page_.paragraph(
        0, {"OK     ", Style::kGood},
        {fmt::format("No faults found{}. {}.",
                     summary_.suppressed.empty() ? "" : ", but for any that are suppressed",
                     text)});
  }

  void write_time_split() {
    if (!summary_.split) return;
    const model::TimeSplit& split = *summary_.split;
    has_estimates_ |= split.estimated;
    std::vector<Page::Row> rows = {
        {fmt::format("Where {} went{}", time_text(split.elapsed_ns()),
                     summary_.split_processes > 1
                         ? fmt::format(", in {} processes", count_text(summary_.split_processes))
                         : ""),
         "Time", "%"}};
    const auto add = [&](const char* name, uint64_t ns, bool is_exact = false) {
      rows.push_back({name, (split.estimated && !is_exact && ns > 0 ? "~" : "") + time_text(ns),
                      percent_text(ns, split.elapsed_ns())});
    };
    add("device busy with kernels", split.kernel_ns);
    add("transfers, and no kernel", split.transfer_ns);
    add("compilation", split.build_ns, true);
    add("host waiting, device idle", split.wait_ns);
    add("host working, device idle", split.idle_ns);
    write_table(rows);
    if (summary_.working_ns == 0 || 10 * summary_.working_ns > 9 * split.elapsed_ns()) return;
    page_.paragraph(
        2, {},
        {fmt::format(
             "Without start-up, compilation and the end, it is {} and the device is busy {}%.",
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
    write_table(rows);
    write_table(marks);
  }

  void write_host_memory() {
    if (processes_.empty() || processes_[0]->split.rss_bytes == 0) return;
    const Process& process = *processes_[0];
    const model::HostSplit& split = process.split;
    std::vector<Page::Row> rows = {{processes_.size() > 1
                                        ? fmt::format("Host memory of process {}", process.pid)
                                        : "Host memory",
                                    "Size", "%"}};
    const auto add = [&](const char* name, uint64_t bytes) {
      rows.push_back({name, size_text(bytes), percent_text(bytes, split.rss_bytes)});
    };
    if (process.heap != format::HeapMode::kOff) {
      add("the program's own", split.program_bytes);
      add("the driver's", split.driver_bytes);
      add("freed, kept by the allocator", split.allocator_bytes);
    }
    add("code and mapped files", split.file_bytes);
    add("gpuwhy's", split.gpuwhy_bytes);
    add("unexplained", split.unexplained_bytes);
    page_.blank_line();
    page_.table(rows);
    page_.line(2,
               {{fmt::format("estimated, at {}  ", size_text(split.rss_bytes)), Style::kDim},
                {sparkline(diagnose::plot_host_memory(process).values, page_.terminal().unicode)}});
  }

  // Whatever the rules made of them, these are the lines to look at if memory is short.
  void write_largest_holders() {
    if (processes_.empty()) return;
    std::vector<const model::Holding*> largest;
    for (const model::Holding& holding : processes_[0]->history.holdings()) {
      if (holding.is_on_host() && !holding.in_driver && !holding.is_remainder &&
          static_cast<double>(holding.peak) >= model::kMinNotableBytes)
        largest.push_back(&holding);
    }
    std::stable_sort(largest.begin(), largest.end(),
                     [](auto* a, auto* b) { return a->peak > b->peak; });
    std::vector<Page::Row> rows = {{"Largest host allocations", "Peak", "Blocks"}};
    for (const model::Holding* holding : largest) {
      rows.push_back({place_text(run_.stacks[holding->stack].site), size_text(holding->peak),
                      count_text(holding->peak_count)});
    }
    write_table(rows);
  }

  void write_device_lines() {
    if (processes_.empty()) return;
    const Process& process = **std::max_element(
        processes_.begin(), processes_.end(),
        [](auto* a, auto* b) { return a->peak_device_bytes < b->peak_device_bytes; });
    std::vector<Page::Row> rows = {
        {"Device memory by line", "Own peak", "At the peak", "Blocks", "Pool"}};
    for (const model::DeviceLine& line : process.device_lines) {
      if (line.on_host) continue;
      rows.push_back({place_text(run_.stacks[line.stack].site), size_text(line.peak_bytes),
                      size_text(line.bytes_at_peak), count_text(line.peak_blocks),
                      std::string(diagnose::library_of(line.pool))});
    }
    if (process.pools.empty()) {
      for (Page::Row& row : rows) row.pop_back();
    }
    write_table(rows);
    for (const model::PoolUse& pool : process.pools) {
      const auto library = diagnose::library_of(pool.pool);
      page_.paragraph(
          2, {},
          {pool.used_bytes
               ? fmt::format("{} reserved up to {}, for at most {} of tensors.", library,
                             size_text(pool.reserved_bytes), size_text(*pool.used_bytes))
               : fmt::format("{} holds up to {} in a pool that gpuwhy cannot see into; its lines "
                             "are where the pool grew. {}",
                             library, size_text(pool.reserved_bytes),
                             diagnose::setting_of(pool.pool)),
           Style::kDim});
    }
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
    write_table(rows);
  }

  void write_table(std::vector<Page::Row> rows) {
    if (rows.size() <= 1) return;
    const size_t hidden =
        !everything_ && rows.size() > kRowsShown + 2 ? rows.size() - kRowsShown - 1 : 0;
    rows.resize(rows.size() - hidden);
    page_.blank_line();
    page_.table(rows);
    if (hidden > 0) {
      page_.line(
          2, {{fmt::format("and {} more: gpuwhy report --all", count_text(hidden)), Style::kDim}});
    }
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
    write_table(rows);
  }

  void write_counters() {
    using model::Gauge;
    std::vector<Page::Row> rows = {
        {"Counters", "Bound by", "Active", "Stalled", "Occupancy", "Float", "Bandwidth"}};
    std::vector<std::string> verdicts;
    for (const WorkRow& row : summary_.kernels) {
      const model::KernelCounters& counters = row.counters;
      if (counters.readings() == 0) continue;
      const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
      const diagnose::Bottleneck verdict = diagnose::judge_counters(counters);
      rows.push_back(
          {short_name(row.name), std::string(verdict.bound),
           percent(counters.share(Gauge::kActivity)), percent(counters.stall_share()),
           percent(counters.share(Gauge::kOccupancy)),
           percent(std::max({counters.share(Gauge::kFloat32), counters.share(Gauge::kFloat64),
                             counters.share(Gauge::kTensor)})),
           size_text(counters.bytes_per_second()) + "/s"});
      if (everything_ || verdicts.size() < kVerdictsShown) {
        verdicts.push_back(
            fmt::format("{}: {} {}", short_name(row.name), verdict.reason, verdict.advice));
      }
    }
    write_table(rows);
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
    write_table(rows);
  }

  // Runtimes start compilers and linkers, which would only be noise.
  void write_processes() {
    std::vector<Page::Row> rows = {
        {"Processes", "Pid", "Host memory", "API calls", "Launches", "Time"}};
    for (const Process* process : processes_) {
      if (!everything_ && process->functions.empty() && process != processes_[0]) continue;
      rows.push_back({(process->rank ? fmt::format("rank {}: ", *process->rank) : "") +
                          command_text(process->command),
                      std::to_string(process->pid), size_text(process->peak_rss_bytes),
                      count_text(sum_of(process->functions, &model::ApiFunction::calls)),
                      count_text(process->launches()), time_text(process->duration_ns)});
    }
    if (rows.size() > 2) write_table(rows);
  }

  void write_legend() {
    if (has_estimates_ || has_untimed_) page_.blank_line();
    if (has_estimates_) {
      page_.paragraph(0, {"~ ", Style::kDim},
                      {"Estimated from the commands that were timed; --timing all times every one. "
                       "Counts are exact.",
                       Style::kDim});
    }
    if (has_untimed_) {
      page_.paragraph(0, {"- ", Style::kDim},
                      {"Not timed: timing was off, or its end could not be seen.", Style::kDim});
    }
  }

  const Summary& summary_;
  const model::Run& run_;
  bool everything_;
  Page page_;
  std::vector<const Process*> processes_;  // the most memory first
  bool has_estimates_ = false;
  bool has_untimed_ = false;
};

}  // namespace

std::string to_text(const Summary& summary, const TextOptions& options) {
  return TextReport(summary, options).write();
}

}  // namespace gpuwhy::report
