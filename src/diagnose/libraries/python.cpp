#include "diagnose/libraries/python.hpp"

#include <fmt/format.h>

#include <array>

#include "diagnose/libraries/library.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kPythonFrames = {
    FrameMeaning{Pursuit::kImport, "<frozen importlib"},
};

}  // namespace

const Library kPython{.name = "Python", .meanings = kPythonFrames};

}  // namespace gpuwhy::diagnose::libraries

namespace gpuwhy::diagnose {

bool awaits_collector(std::span<const model::Holding* const> holdings, double amount) {
  double collected = 0;
  for (const model::Holding* each : holdings) collected += each->collected_amount;
  return collected > 0 && 2 * collected >= amount;
}

void advise_on_cycles(Finding& finding) {
  finding.fix =
      "Python's cycle collector freed these in the end. It counts objects and not bytes, so it can "
      "come far too late. Call gc.collect() every few steps. If that ends the growth, each is in a "
      "reference cycle: break the link by which it leads back to itself, such as a bound method, a "
      "closure, a parent or a stored exception. If not, find the list, dict or attribute that "
      "collects them, and keep only what you need.";
  std::erase_if(finding.evidence, [](const Fact& each) { return each.name == fact::kept_by.name; });
  finding.evidence.push_back({fact::kept_by, "reference-cycle"});
}

std::string_view advice_on_collections(const model::Stack& stack, const model::StackTable& stacks) {
  const bool is_asked_for =
      stack.site != nullptr &&
      stacks.symbols().source_line(stack.site->file, stack.site->line).find("collect(") !=
          std::string::npos;
  return is_asked_for
             ? "Take gc.collect() out of the loop, or call it only every few hundred steps. Python "
               "frees an array or a tensor as soon as nothing refers to it."
             : "Call gc.freeze() once the data is loaded, so that the collector leaves those "
               "objects out. Keep many numbers in arrays, and not in lists, tuples or dicts.";
}

void blame_cycles(const model::Process& process, const model::Failure& failure,
                  const model::StackTable& stacks, Finding& finding) {
  if (!failure.account || !failure.account->card) return;
  const model::CardAccount& card = *failure.account->card;
  for (const model::Holder& holder : card.holders) {
    if (4 * holder.bytes < card.live_bytes || holder.blocks < 3) continue;
    std::vector<const model::Holding*> holdings;
    for (const model::Holding& each : process.history.holdings) {
      if (each.is_on_host() || each.is_reserve ||
          stacks[each.stack].site_key() != stacks[holder.stack].site_key())
        continue;
      holdings.push_back(&each);
    }
    // Require more than the line held at the failure, since the exception may itself put what its
    // frames hold into a cycle.
    if (!awaits_collector(holdings, 2.5 * static_cast<double>(holder.bytes))) continue;
    finding.detail += fmt::format(" The {} from {} pile up between the runs of Python's collector.",
                                  size_text(holder.bytes), line_text(stacks[holder.stack]));
    finding.remedies.clear();
    return advise_on_cycles(finding);
  }
}

}  // namespace gpuwhy::diagnose
