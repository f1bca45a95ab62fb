// allocation-churn: a loop spends much of its time allocating and freeing the same memory.
#include <fmt/format.h>

#include <algorithm>

#include "diagnose/apis/terms.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/pools.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::allocation_churn {
namespace {

using model::DeviceLine;
using model::Pool;

struct Case {
  const model::Process* process;
  DeviceLine line;
  uint64_t saving_ns;
  bool copies_little;

  [[nodiscard]] double weight() const { return static_cast<double>(saving_ns); }
  void absorb(const Case& other) {
    saving_ns += other.saving_ns;
    line.frees += other.line.frees;
    line.active_ns += other.line.active_ns;
  }
};

// True for a target region that copies almost nothing, as when its arrays are already on the
// device.
bool copies_little(const model::Process& process, const DeviceLine& line,
                   const model::StackTable& stacks) {
  constexpr uint64_t kArgumentBytes = 1024;
  return line.function == model::kMapFunction &&
         std::ranges::all_of(process.constructs, [&](const auto& runs) {
           return stacks[runs.stack].site_key() != stacks[line.stack].site_key() ||
                  runs.to_device_bytes + runs.from_device_bytes <= runs.runs * kArgumentBytes;
         });
}

// A free has no stack, so the samples must show where a pool is emptied.
std::optional<model::StackId> line_that_empties(const model::Process& process,
                                                const model::StackTable& stacks) {
  HotSpots lines;
  for (const model::HostSample& sample : process.samples.all) {
    if (std::ranges::any_of(stacks[sample.stack].frames, [](const model::Frame* frame) {
          return model::contains_any(frame->function, {"empty_cache", "free_all_blocks"});
        }))
      lines.add(sample.stack, static_cast<double>(sample.duration_ns));
  }
  const auto ranked = lines.ranked(stacks);
  return ranked.empty() ? std::nullopt : std::optional(ranked.front().stack);
}

std::string fix_for(const Case& found, const model::StackTable& stacks) {
  const DeviceLine& line = found.line;
  if (const FrameAdvice* advice = advice_for(Pursuit::kApiCall, stacks[line.stack]))
    return std::string(advice->fix);
  if (found.copies_little) {
    return "Little data is copied here, so these allocations are scratch space, or are made by the "
           "runtime for each launch. Map scratch arrays once, outside the loop, and do more in "
           "each region.";
  }
  if (line.is_reserve) {
    return fmt::format(
        "Do not empty {}'s pool inside the loop, since it then takes the same memory from the "
        "driver again in each step. If nothing empties it, it is nearly full, and empties itself.",
        library_of(line.pool));
  }
  if (line.pool == Pool::kStreamOrdered) {
    return "The pool gives its memory back at each wait. Raise cudaMemPoolAttrReleaseThreshold, or "
           "allocate once before the loop.";
  }
  if (line.function == model::kMapFunction || line.function == model::kEnterDataFunction) {
    return "Put a `target data` construct around the loop, so that these arrays stay on the "
           "device.";
  }
  return fmt::format("Allocate once before the loop, at the largest size needed, and reuse it.{}",
                     line.on_host ? "" : terms_of(line.api).allocate_from_pool);
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const DeviceLine& line = found.line;
  return {
      .cause = line.on_host ? "pinned" : "device",
      .stack = line.stack,
      .title = fmt::format("Allocating and freeing {} takes {}", count_text(line.frees, "time"),
                           time_text(found.saving_ns)),
      .detail = fmt::format(
          "{} calls {} again and again over {}, and never holds more than {} in {}.",
          line.is_reserve ? fmt::format("{}'s pool", library_of(line.pool)) : "This line",
          line.function, time_text(line.active_ns), size_text(line.peak_bytes),
          count_text(line.peak_blocks, "block")),
      .fix = fix_for(found, stacks),
      .evidence = {
          {fact::saving_ns, found.saving_ns}, {fact::calls, line.frees}, {fact::estimated, true}}};
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const DeviceLine* churning : churning_lines_of(process)) {
      DeviceLine line = *churning;
      if (line.is_reserve) line.stack = line_that_empties(process, run.stacks).value_or(line.stack);
      merger.add(run.stacks[line.stack].site_key() + line.function,
                 {&process, line, churn_ns_of(line), copies_little(process, line, run.stacks)});
    }
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::allocation_churn
