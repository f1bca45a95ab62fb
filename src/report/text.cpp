// The report that a person reads: what happened, the findings, then the tables.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/units.hpp"
#include "report/formats.hpp"
#include "report/headline.hpp"
#include "report/text_finding.hpp"
#include "report/text_tables.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using model::Process;

constexpr size_t kRowsShown = 8;

void write_headline(Page& page, const Summary& summary) {
  page.paragraph(0, {"gpuwhy: ", Style::kBold}, {headline_of(summary)});
  std::set<std::string> devices;
  for (const Process& process : summary.run.processes) {
    for (const model::Device& device : process.devices) devices.insert(device.name);
  }
  if (!devices.empty()) {
    page.paragraph(0, {"Device: ", Style::kBold}, {fmt::format("{}", fmt::join(devices, ", "))});
  }
}

void write_all_clear(Page& page, const Summary& summary) {
  const bool heap_off = summary.run.processes[0].heap == format::HeapMode::kOff;
  std::vector<std::string_view> checks;
  for (const diagnose::Rule& rule : diagnose::kRules) {
    if (rule.severity == diagnose::Severity::kHint || rule.looks_for.empty()) continue;
    if (rule.id == "offload-fallback" && summary.constructs.empty()) continue;
    if (rule.id == "host-leak" ? !heap_off : !summary.api_calls.empty()) {
      checks.push_back(rule.looks_for);
    }
  }
  std::string text = checks.empty() ? "There was nothing to check"
                                    : fmt::format("Checked for {}", fmt::join(checks, ", "));
  uint64_t pending = 0;
  for (const Process& process : summary.run.processes) {
    pending = std::max(pending, process.backlog.peak_pending);
  }
  if (!summary.kernels.empty() || !summary.transfers.empty()) {
    text += fmt::format(", over {} and {}",
                        count_text(sum_of(summary.kernels, &WorkRow::calls), "kernel run"),
                        count_text(sum_of(summary.transfers, &WorkRow::calls), "transfer"));
  }
  if (pending > 0)
    text += fmt::format(". At most {} waited at once", count_text(pending, "command"));
  page.blank_line();
  page.paragraph(
      0, {"OK     ", Style::kGood},
      {fmt::format("No faults found{}. {}.",
                   summary.suppressed.empty() ? "" : ", but for any that are suppressed", text)});
}

}  // namespace

void write_table(Page& page, std::vector<Page::Row> rows, bool everything) {
  if (rows.size() <= 1) return;
  const size_t hidden =
      !everything && rows.size() > kRowsShown + 2 ? rows.size() - kRowsShown - 1 : 0;
  rows.resize(rows.size() - hidden);
  page.blank_line();
  page.table(rows);
  if (hidden > 0) {
    page.line(2,
              {{fmt::format("and {} more: gpuwhy report --all", count_text(hidden)), Style::kDim}});
  }
}

std::string to_text(const Summary& summary, const TextOptions& options) {
  const model::Run& run = summary.run;
  Page page(options.terminal);
  write_headline(page, summary);
  for (const std::string& note : summary.notes) {
    page.paragraph(0, {"Note:   ", Style::kHint}, {note});
  }
  for (const auto& finding : summary.findings) {
    page.blank_line();
    write_finding(page, finding, run.stacks, options.everything);
  }
  const bool has_fault =
      !summary.findings.empty() && summary.findings[0].severity == diagnose::Severity::kFault;
  const bool is_whole_run = run.view.region == 0;
  if (!has_fault && !run.processes.empty() && is_whole_run) write_all_clear(page, summary);
  const Legend legend = write_time_tables(page, summary, options.everything);
  if (is_whole_run) write_memory_tables(page, run, options.everything);
  if (!legend.empty()) page.blank_line();
  for (const auto& [mark, meaning] : legend) {
    page.paragraph(0, {mark, Style::kDim}, {meaning, Style::kDim});
  }
  return page.text();
}

}  // namespace gpuwhy::report
