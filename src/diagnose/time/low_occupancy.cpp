// low-occupancy: a costly kernel is launched in a shape that leaves most of the device unused.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::low_occupancy {
namespace {

using model::Work;

constexpr uint64_t kMinEachNs = 100'000;  // a shorter kernel is mostly launch overhead
constexpr double kMostUse = 0.5;
// A GPU's memory seldom allows more than ten times the speed.
constexpr double kLeastUse = 0.1;
constexpr double kUsualGroupThreads = 256;
// Tuned libraries fill an eighth of a multiprocessor on purpose, so only less than that is a loss.
constexpr double kEnoughResidentShare = 0.125;

struct Limit {
  const char* cause;
  double use;  // the share of the device that this limit allows
  std::string detail;
  std::string fix;
};

std::vector<Limit> limits_of(const Work& work, const model::LaunchShape& shape,
                             const model::Device& device) {
  const ApiTerms& terms = terms_of(work.api);
  const format::DeviceUnits& units = device.units;
  const auto threads = static_cast<double>(shape.threads);
  const double size = shape.group_threads > 0 ? shape.group_threads
                      : units.lanes > 1       ? std::min(threads, kUsualGroupThreads)
                                              : 1;
  const double groups = std::ceil(threads / size);
  std::vector<Limit> limits = {
      {"few-groups", groups / units.count,
       fmt::format("It has at most {}, in {}, and the device has {} to run them on.",
                   count_text(threads, terms.thread), count_text(groups, terms.group),
                   count_text(units.count, "compute unit")),
       fmt::format(
           "Launch many more {}s: give each {} less to do, or put several problems in one launch.",
           terms.group, terms.thread)},
      {"small-groups", size / units.lanes,
       fmt::format("Each {} has {}, and the device runs {} in lockstep.", terms.group,
                   count_text(size, terms.thread), units.lanes),
       fmt::format("Use {}s of 128 or 256 {}s.", terms.group, terms.thread)}};
  if (shape.shared_bytes > 0 && units.threads > 0 && units.shared_bytes > 0) {
    const double resident =
        size *
        std::max(1.0, std::floor(units.shared_bytes / static_cast<double>(shape.shared_bytes)));
    limits.push_back(
        {"shared-memory", resident / units.threads / kEnoughResidentShare,
         fmt::format(
             "Each {} takes {} of shared memory, so a multiprocessor holds {} of its {} threads.",
             terms.group, size_text(shape.shared_bytes), count_text(resident),
             count_text(units.threads)),
         fmt::format("Use a smaller tile, or share one among more threads in a {}.", terms.group)});
  }
  return limits;
}

struct Case {
  const model::Process* process;
  const Work* work;
  const model::CommandSite* site;
  Limit limit;
  double use;
  double time_ns;

  [[nodiscard]] double weight() const { return time_ns * (1 - std::max(use, kLeastUse)); }
  void absorb(const Case& other) { time_ns += other.time_ns; }
};

std::optional<Case> case_of(const model::Process& process, const model::CommandSite& site) {
  const Work& work = process.work[site.work];
  if (site.largest.threads == 0 || work.device >= process.devices.size() ||
      site.device_ns < kMinEachNs * site.calls)
    return std::nullopt;
  const model::Device& device = process.devices[work.device];
  if (device.units.count == 0 || device.units.lanes == 0) return std::nullopt;
  const std::vector<Limit> limits = limits_of(work, site.largest, device);
  // Kernels that run side by side fill the device together.
  double use = process.profile.overlap;
  for (const Limit& limit : limits) use *= std::min(limit.use, 1.0);
  const Case found{
      &process,
      &work,
      &site,
      *std::ranges::min_element(limits, [](const auto& a, const auto& b) { return a.use < b.use; }),
      use,
      static_cast<double>(site.device_ns) / process.profile.overlap};
  constexpr double kNoise = 1.05;
  return use <= kMostUse * kNoise ? std::optional(found) : std::nullopt;
}

Finding describe(const Case& found) {
  Finding finding{
      .cause = found.limit.cause,
      .stack = found.site->stack,
      .title =
          fmt::format("A kernel runs for {} on {} of the device", time_text(found.time_ns),
                      found.use < 0.01 ? "under 1%" : fmt::format("only {:.0f}%", 100 * found.use)),
      .detail = fmt::format("The kernel is {}. {}", found.work->name, found.limit.detail),
      .fix = found.limit.fix,
      .evidence = {{fact::kernel, found.work->name},
                   {fact::device_share, found.use},
                   {fact::threads, found.site->largest.threads}}};
  set_saving(finding, found.weight());
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    std::map<uint32_t, std::vector<Case>> kernels;  // by work
    for (const model::CommandSite& site : process.profile.sites) {
      const model::Frame* frame = run.stacks[site.stack].site;
      if (frame != nullptr && frame->is_region) continue;  // single-team reports these
      if (const auto found = case_of(process, site); found && !is_tuning(run.stacks[site.stack]))
        kernels[site.work].push_back(*found);
    }
    for (const auto& [work, cases] : kernels) {
      double saving_ns = 0;
      for (const Case& found : cases) saving_ns += found.weight();
      if (!is_worth_saving(process, saving_ns)) continue;
      for (const Case& found : cases) merger.add(process.work[work].name, found);
    }
  }
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::low_occupancy
