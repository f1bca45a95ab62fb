// repeated-build, for a framework that compiles again in each of a loop's first steps. Those count
// as warm-up, which device-idle does not judge.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::early_compiles {
namespace {

// Healthy code compiles up to three times: at first, for its optimizer's state, and for dynamic
// shapes.
constexpr size_t kLeastSteps = 6;
constexpr double kLeastShare = 0.3;  // of the loop's time

struct Case {
  const model::Process* process;
  const Library* library = nullptr;
  HotSpots spots;
  std::map<uint64_t, double> ns_by_step;
  double saving_ns = 0;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) { saving_ns += other.saving_ns; }
};

// Steps are told apart by the last command before a sample, and by their numbers.
std::map<std::string, Case> compiles_in(const model::Loop& loop, const model::Process& process,
                                        const model::StackTable& stacks) {
  std::map<std::string, Case> lines;
  for (const model::HostSample& sample : process.samples.all) {
    if (sample.thread != process.pid || sample.time_ns < loop.start_ns ||
        sample.time_ns > loop.warm_ns)
      continue;
    const Library* library = compiler_in(stacks[sample.stack]);
    if (library == nullptr || library->on_compiling.empty()) continue;
    Case& found =
        lines.try_emplace(stacks[sample.stack].site_key(), &process, library).first->second;
    const auto ns = static_cast<double>(sample.duration_ns);
    found.spots.add(sample.stack, ns);
    const double step = process.beat(loop.clock).count_at(sample.time_ns - sample.quiet_ns);
    found.ns_by_step[static_cast<uint64_t>(step)] += ns;
  }
  return lines;
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const model::StackId stack = found.spots.ranked(stacks).front().stack;
  const FrameAdvice* advice = advice_for(Pursuit::kCompiling, stacks[stack]);
  Finding finding{
      .cause = "new-shapes",
      .stack = stack,
      .title =
          fmt::format("Compiling again in the first steps takes {}", time_text(found.saving_ns)),
      .detail = fmt::format("{} compiled at this line in {}, before the loop settled.",
                            found.library->name, count_text(found.ns_by_step.size(), "step")),
      .fix = std::string(advice != nullptr ? advice->fix : found.library->on_compiling),
      .evidence = {{fact::reason, "new-shapes"}, {fact::calls, uint64_t{found.ns_by_step.size()}}}};
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const model::Loop& loop : process.loops) {
      if (!loop.launches_kernels || loop.warm_up_steps + 1 < kLeastSteps) continue;
      for (auto& [line, found] : compiles_in(loop, process, run.stacks)) {
        if (found.ns_by_step.size() < kLeastSteps) continue;
        // The first compilation is needed in any case.
        for (const auto& [step, ns] : found.ns_by_step) found.saving_ns += ns;
        found.saving_ns -= found.ns_by_step.begin()->second;
        if (found.saving_ns >= kLeastShare * static_cast<double>(loop.total_ns) &&
            is_worth_saving(process, found.saving_ns))
          merger.add(line, found);
      }
    }
  }
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::early_compiles
