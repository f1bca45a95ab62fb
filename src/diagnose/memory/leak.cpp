// What is said of every kind of leak: its rate and its loop.
#include "diagnose/memory/leak.hpp"

#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/python.hpp"
#include "diagnose/libraries/tensor_slices.hpp"
#include "diagnose/libraries/torch_modules.hpp"
#include "diagnose/memory/forecast.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Holding;
using model::to_count;

struct Kind {
  const Rule& rule;
  decltype(&host_leak::cause_of) cause_of;
  decltype(&host_leak::describe) describe;
};
Kind kind_of(const Holding& holding) {
  if (holding.is_on_host())
    return {*rule_called("host-leak"), host_leak::cause_of, host_leak::describe};
  if (holding.is_memory())
    return {*rule_called("device-leak"), device_leak::cause_of, device_leak::describe};
  return {*rule_called("handle-leak"), handle_leak::cause_of, handle_leak::describe};
}

Mention mention_of(const LeakPart& part) {
  const Holding& holding = *part.holding;
  const std::string what = holding.is_memory()
                               ? fmt::format("{} of {} memory", size_text(part.amount),
                                             holding.is_on_host() ? "host" : "device")
                               : count_text(part.amount, noun_for(holding, part.cause));
  return {(holding.viewed ? "kept alive by " : "kept with them: ") + what, holding.stack};
}

// A library's own thread has no line of the script on its stack, so this names the line that spent
// the most time in that library meanwhile.
void mention_script_line(const Leak& leak, const model::StackTable& stacks, Finding& finding) {
  const model::Stack& stack = stacks[leak.holding->stack];
  if (stack.source_hash != 0 || stack.caller == nullptr) return;
  const std::string package = package_of(*stack.caller);
  HotSpots lines;
  for (const model::HostSample& sample : leak.process->samples.all) {
    const model::Stack& sampled = stacks[sample.stack];
    const auto is_in_package = [&](auto* frame) { return package_of(*frame) == package; };
    if (sample.time_ns >= leak.from_ns(0.5) && sample.time_ns <= leak.until_ns() &&
        sampled.site != nullptr && sampled.site->is_script &&
        std::ranges::any_of(frames_within_site(sampled), is_in_package))
      lines.add(sample.stack, static_cast<double>(sample.duration_ns));
  }
  if (const auto ranked = lines.ranked(stacks); !ranked.empty())
    finding.mentions.push_back(
        {"meanwhile the script calls " + package, ranked.front().stack, ", mostly at"});
}

Finding describe(const Leak& leak, const std::vector<Leak>& all, const model::StackTable& stacks) {
  const Holding& holding = *leak.holding;
  const model::Stack& stack = stacks[holding.stack];
  const auto text = [&](double amount) {
    return holding.is_memory() ? size_text(amount)
           : amount < 10       ? fmt::format("{:.2g}", amount)
                               : count_text(amount);
  };
  const bool is_marked = leak.clock != nullptr && leak.is_marked_step(*leak.clock);
  const double steps_each = leak.loop_steps_each();
  const std::string place =
      leak.loop != nullptr && leak.loop->site != nullptr ? line_text(leak.loop->site) : "";
  const std::string pace =
      is_marked
          ? fmt::format("{} in each \"{}\"", text(leak.per_step), leak.process->iteration_range)
      : place.empty()
          ? fmt::format("{} in {}", text(leak.gained), time_text(leak.until_ns() - leak.from_ns()))
      : steps_each > 1
          ? fmt::format("{} in every {} of the loop at {}", text(leak.per_step),
                        count_text(steps_each, "step"), place)
          : fmt::format("{} in each step of the loop at {}", text(leak.per_step), place);
  const bool is_quadratic = leak.acceleration > 0;
  Finding finding{.cause = leak.cause, .stack = holding.stack};
  for (const LeakPart& part : leak.kept_with) finding.mentions.push_back(mention_of(part));
  const bool is_sure = leak.doubt == Doubt::kNone;
  const char* shape = is_quadratic ? " quadratically," : " linearly,";
  const bool is_last_rate = is_quadratic && (is_marked || !place.empty());
  finding.detail =
      is_last_rate ? fmt::format("It grows{} and in the end by {}.", is_sure ? shape : ",", pace)
                   : fmt::format("It grows{} by {}{}.", is_sure ? shape : "",
                                 leak.estimated ? "about " : "", pace);
  if (leak.released && is_sure)
    finding.detail += holding.is_memory() ? " It is freed only after the loop has ended." : "";
  finding.memory = holding.is_on_host() || !holding.is_memory() ? Memory::kHost : Memory::kDevice;
  finding.plots = {plot_of("held by this line", leak.points),
                   finding.memory == Memory::kHost ? plot_host_memory(*leak.process)
                                                   : plot_device_memory(*leak.process)};
  finding.moment_ns = leak.until_ns();
  const bool is_per_block = leak.clock == nullptr || std::abs(leak.count / leak.steps - 1) < 0.1;
  Evidence& facts =
      finding.evidence = {{fact::growth, is_quadratic ? "quadratic" : "linear"},
                          {fact::iteration, is_marked                  ? "range"
                                            : leak.is_on_device_loop() ? "command-period"
                                            : is_per_block             ? "allocation"
                                                                       : "step"},
                          {fact::iterations, to_count(leak.steps)},
                          {fact::released_at_end, leak.released},
                          {fact::owner, owner_of(stack, holding)}};
  if (is_marked) facts.push_back({fact::range, leak.process->iteration_range});
  if (!place.empty()) facts.push_back({fact::loop, place});
  if (!is_marked && leak.is_on_device_loop()) {
    facts.push_back({fact::commands_per_iteration,
                     std::round(100 * steps_each * leak.loop->commands_per_step) / 100});
  }
  if (holding.is_memory()) {
    facts.insert(facts.end(), {{fact::bytes_per_iteration, to_count(std::round(leak.per_step))},
                               {fact::leaked_bytes, to_count(leak.amount)},
                               {fact::blocks, to_count(std::round(leak.count))},
                               {fact::estimated, leak.estimated}});
    if (is_quadratic)
      facts.push_back({fact::bytes_per_iteration_squared, to_count(std::round(leak.acceleration))});
  }
  const Kind kind = kind_of(holding);
  finding.rule = &kind.rule;
  kind.describe(leak, stack, finding);
  if (leak.graphs != KeptGraphs::kNone) {
    finding.fix = advice_on(leak.graphs);
    std::erase_if(facts, [](const Fact& each) { return each.name == fact::kept_by.name; });
    facts.push_back({fact::kept_by, "autograd-graph"});
  }
  if (leak.graphs == KeptGraphs::kNone && leak.known == nullptr && compiler_in(stack) == nullptr &&
      awaits_collector(leak.holdings, leak.amount))
    advise_on_cycles(finding);
  if (leak.sliced_bytes > 0) advise_on_slices(leak, finding);
  if (leak.graphs != KeptGraphs::kNone) blame_running_value(leak, stacks, finding);
  blame_hook(leak, stacks, finding);
  mention_script_line(leak, stacks, finding);
  add_forecast(leak, all, finding);
  if (leak.doubt != Doubt::kNone) memory_growth::describe(leak, finding);
  return finding;
}

}  // namespace

std::string cause_of_leak(const Growth& growth) {
  return kind_of(*growth.holding).cause_of(growth);
}

void Leak::add_kept(const LeakPart& part) {
  const auto same = std::ranges::find(kept_with, part.key, &LeakPart::key);
  if (same == kept_with.end()) return kept_with.push_back(part);
  same->amount += part.amount;
}

void Leak::absorb(const Leak& other) {
  for (const LeakPart& part : other.kept_with) add_kept(part);
  for (double Growth::*field : {&Growth::amount, &Growth::gained, &Growth::count, &Growth::per_step,
                                &Growth::acceleration}) {
    this->*field += other.*field;
  }
  estimated |= other.estimated;
}

std::vector<Finding> leaks::find(const model::Run& run) {
  Merger<Leak> merger;
  std::vector<Leak> all;
  for (const model::Process& process : run.processes) {
    for (const Leak& leak : leaks_in(process, run)) {
      merger.add(
          fmt::format("{} {} {} {} {} {}", run.stacks[leak.holding->stack].site_key(),
                      static_cast<int>(leak.holding->kind), leak.cause, leak.acceleration > 0,
                      leak.doubt == Doubt::kNone, leak.is_limited_cache()),
          all.emplace_back(leak));
    }
  }
  return merger.findings([&](const Leak& leak) { return describe(leak, all, run.stacks); });
}

}  // namespace gpuwhy::diagnose
