// The report that a person reads: what happened, the findings, then the tables.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnose/support/units.hpp"
#include "report/formats.hpp"
#include "report/headline.hpp"
#include "report/text_finding.hpp"
#include "report/text_tables.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using model::Process;

constexpr size_t kRowsShown = 5;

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
  const std::vector<Banner> banners = banners_of(summary);
  for (const Banner& banner : banners) {
    if (banner.kind != Verdict::kClean) page.paragraph(0, label_of(banner.kind), {banner.text});
  }
  for (const std::string& note : summary.notes) {
    page.paragraph(0, {"Note:   ", Style::kHint}, {note});
  }
  for (const auto& finding : summary.findings) {
    page.blank_line();
    write_finding(page, finding, run.stacks, options.everything);
  }
  if (!banners.empty() && banners[0].kind == Verdict::kClean) {
    page.blank_line();
    page.paragraph(0, label_of(Verdict::kClean), {banners[0].text});
  }
  const bool is_whole_run = run.view.region == 0;
  const Legend legend = write_time_tables(page, summary, options.everything);
  if (is_whole_run) write_memory_tables(page, run, options.everything);
  if (!legend.empty()) page.blank_line();
  for (const auto& [mark, meaning] : legend) {
    page.paragraph(0, {mark, Style::kDim}, {meaning, Style::kDim});
  }
  return page.text();
}

}  // namespace gpuwhy::report
