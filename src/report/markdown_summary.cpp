// A summary for a pull request, a CI job's page or a coding assistant.
#include <fmt/format.h>

#include "diagnose/support/units.hpp"
#include "report/formats.hpp"
#include "report/headline.hpp"
#include "report/markdown.hpp"
#include "report/text_finding.hpp"

namespace gpuwhy::report {
namespace {

constexpr size_t kMarkdownItems = 5;

std::vector<std::string> lines_of_site(const model::Stack& stack,
                                       const model::SymbolStore& symbols) {
  constexpr size_t kMostLines = 5;
  if (stack.site == nullptr) return {};
  std::vector<std::string> lines = {place_text(stack.site)};
  const std::string source = quoted_source(*stack.site, symbols);
  if (!source.empty()) lines.push_back(fmt::format("  {} | {}", stack.site->line, source));
  for (auto frame = std::ranges::find(stack.frames, stack.site) + 1;
       frame != stack.frames.end() && lines.size() < kMostLines; ++frame) {
    if ((*frame)->owner == model::CodeOwner::kUser)
      lines.push_back("  called from " + place_text(*frame));
  }
  return lines;
}

void add_finding(Markdown& page, const diagnose::Finding& finding,
                 const model::StackTable& stacks) {
  page.heading(fmt::format("{}: {} ({})",
                           finding.severity == diagnose::Severity::kFault ? "Fault" : "Hint",
                           finding.title, finding.id));
  page.code(lines_of_site(stacks[finding.stack], stacks.symbols()));
  page.paragraph("", finding.detail + scope_of(finding));
  std::vector<std::string> mentions;
  for (const diagnose::Mention& mention : finding.mentions) {
    if (mentions.size() < kMarkdownItems) mentions.push_back(mention_text(mention, stacks));
  }
  page.code(mentions);
  page.paragraph("Fix:", finding.fix);
  page.code(finding.code);
  if (!finding.trial.empty()) {
    page.paragraph("", "Try it with no code change:");
    page.code({finding.trial});
  }
  for (const diagnose::Remedy& remedy : finding.remedies)
    page.paragraph("Would fit:", remedy.text + ".");
}

}  // namespace

std::string to_markdown(const Summary& summary, bool everything) {
  using diagnose::count_text;
  using diagnose::time_text;
  const auto shown = [&](const auto& all) {
    return std::span(all).first(everything ? all.size() : std::min(all.size(), kMarkdownItems));
  };
  Markdown page;
  page.paragraph("gpuwhy:", headline_of(summary));
  for (const Banner& banner : banners_of(summary)) {
    const std::string label = label_of(banner.kind).text;
    page.paragraph(label.substr(0, label.find(' ')) + ":", banner.text);
  }
  for (const std::string& note : summary.notes) page.paragraph("Note:", note);
  for (const diagnose::Finding& finding : shown(summary.findings))
    add_finding(page, finding, summary.run.stacks);
  if (const size_t hidden = summary.findings.size() - shown(summary.findings).size(); hidden > 0)
    page.paragraph("", fmt::format("`--all` shows {}.", count_text(hidden, "more finding")));

  std::vector<std::vector<std::string>> rows = {{"Loop", "Steps", "Median", "Device busy"}};
  for (const LoopRow& row : shown(summary.loops)) {
    if (row.process != summary.loops.front().process) continue;
    const model::Loop& loop = *row.loop;
    rows.insert(&loop == summary.main_loop().loop ? rows.begin() + 1 : rows.end(),
                {place_text(loop.site), count_text(loop.steps), time_text(loop.median_step_ns),
                 loop.device_busy > 0 ? fmt::format("{:.0f}%", 100 * loop.device_busy) : "-"});
  }
  page.table(rows);
  rows = {{"Kernel", "Time", "Calls"}};
  for (const WorkRow& row : shown(summary.kernels)) {
    rows.push_back(
        {short_name(row.name),
         row.timed == 0 ? "-" : (row.is_estimated() ? "about " : "") + time_text(row.total_ns),
         count_text(row.calls)});
  }
  page.table(rows);
  return page.text();
}

}  // namespace gpuwhy::report
