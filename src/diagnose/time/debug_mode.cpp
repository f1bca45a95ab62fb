// debug-mode: a switch for debugging has been left on, and slows every step.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/host/idle_time.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/script_lines.hpp"
#include "diagnose/support/units.hpp"
#include "format/environment.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::debug_mode {
namespace {

// Such a mode is hardly ever wanted in a long run, so a small share is enough.
constexpr double kLeastSampledShare = 0.05;
constexpr size_t kLeastSamples = 8;
// About what a wait adds to a launch, beyond the time of its kernel.
constexpr double kRoundTripNs = 4000;

constexpr KnownDebugMode kBlockingLaunches{
    .cause = "blocking-launches",
    .name = "CUDA_LAUNCH_BLOCKING=1",
    .effect = "Each launch waits for its kernel to end, so the host and the device take turns.",
    .fix = "Unset CUDA_LAUNCH_BLOCKING. It is needed only to find which launch fails.",
    .setting = format::kLaunchBlockingVariable};

struct Case {
  const model::Process* process;
  const KnownDebugMode* mode;
  model::StackId stack{};
  double saving_ns = 0;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) { saving_ns += other.saving_ns; }
};

std::vector<Case> sampled_modes(const model::Process& process, const model::StackTable& stacks) {
  struct Seen {
    HotSpots spots;
    double ns = 0;
    size_t samples = 0;
  };
  std::map<model::StackId, const KnownDebugMode*> mode_of;
  std::map<const KnownDebugMode*, Seen> modes;
  for (const model::HostSample& sample : process.samples.all) {
    const auto is_steady_in = [&](const model::Loop& loop) {
      return sample.time_ns >= loop.warm_ns && sample.time_ns <= loop.end_ns;
    };
    if (!process.loops.empty() && std::ranges::none_of(process.loops, is_steady_in)) continue;
    const auto [known, is_new] = mode_of.try_emplace(sample.stack);
    if (is_new) known->second = debug_mode_in(stacks[sample.stack]);
    if (known->second == nullptr || sample.api == model::ApiState::kInWait) continue;
    Seen& seen = modes[known->second];
    seen.spots.add(sample.stack, static_cast<double>(sample.duration_ns));
    seen.ns += static_cast<double>(sample.duration_ns);
    ++seen.samples;
  }
  // The host's time is not saved where the device works meanwhile.
  const double idle_ns =
      steady_ns_of(process) - static_cast<double>(process.profile.busy_while_working_ns());
  std::vector<Case> cases;
  for (const auto& [mode, seen] : modes) {
    const double ns = std::min(seen.ns, idle_ns);
    if (seen.samples >= kLeastSamples && ns >= kLeastSampledShare * steady_ns_of(process))
      cases.push_back({&process, mode, seen.spots.ranked(stacks).front().stack, ns});
  }
  return cases;
}

// The variable has no effect if it is set after CUDA has started, so the launches must also have
// taken as long as their kernels.
std::optional<Case> blocking_launches(const model::Process& process,
                                      const model::StackTable& stacks) {
  const auto variable = process.variables.find(format::kLaunchBlockingVariable);
  if (variable == process.variables.end() || variable->second != "1") return std::nullopt;
  HotSpots spots;
  double launches = 0;
  double blocked = 0;
  for (const model::CommandSite& site : process.profile.sites) {
    if (process.work[site.work].kind != model::CommandKind::kKernel || site.replayed > 0) continue;
    const auto calls = static_cast<double>(site.calls);
    spots.add(site.stack, static_cast<double>(site.call_ns));
    launches += calls;
    if (static_cast<double>(site.call_ns) >=
        static_cast<double>(site.device_ns) + kRoundTripNs * calls)
      blocked += calls;
  }
  double saving_ns = 0;
  for (const model::Loop& loop : process.loops) {
    if (!loop.launches_kernels) continue;
    const auto steady_ns = static_cast<double>(loop.steady_ns);
    const double busy_ns = busy_share_of(loop, process) * steady_ns;
    const double commands = loop.commands_per_step * static_cast<double>(loop.steady_steps());
    saving_ns += std::min(steady_ns - busy_ns, busy_ns + kRoundTripNs * commands);
  }
  if (launches == 0 || blocked < 0.9 * launches || !is_worth_saving(process, saving_ns))
    return std::nullopt;
  return Case{&process, &kBlockingLaunches, spots.ranked(stacks).front().stack, saving_ns};
}

Finding describe(const Case& found, const model::Run& run) {
  const KnownDebugMode& mode = *found.mode;
  // Which of several such lines ran is not known.
  std::vector<model::StackId> settings = run.script_settings;
  std::erase_if(settings, [&](model::StackId id) {
    return !model::contains_any(code_at(*run.stacks[id].site, run.stacks), {mode.setting});
  });
  Finding finding{
      .cause = std::string(mode.cause),
      .stack = settings.size() == 1 ? settings.front() : found.stack,
      .title = fmt::format("{} is on, and costs about {}", mode.name, time_text(found.saving_ns)),
      .detail = std::string(mode.effect),
      .fix = std::string(mode.fix),
      .moment_ns = found.process->loops.empty() ? 0 : found.process->loops.front().warm_ns};
  for (const model::StackId id : settings) {
    if (id != finding.stack) finding.mentions.push_back({"it may be turned on", id, " at"});
  }
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    std::vector<Case> cases = sampled_modes(process, run.stacks);
    if (const auto found = blocking_launches(process, run.stacks)) cases.push_back(*found);
    for (const Case& found : cases) merger.add(std::string(found.mode->cause), found);
  }
  return merger.findings([&](const Case& found) { return describe(found, run); });
}

}  // namespace gpuwhy::diagnose::debug_mode
