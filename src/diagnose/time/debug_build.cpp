// debug-build: the device's time goes to kernels of a file that nvcc compiled with -G.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/host/hot_spots.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::debug_build {
namespace {

constexpr double kLeastShare = 0.3;  // of the steady steps
// Optimized kernels are from about 2 to 100 times as fast. The saving from this gain is within a
// factor of 1.5 of most of that range.
constexpr double kUsualGain = 5;
// What a multiprocessor takes to start a thread and move its few bytes, however little it computes.
constexpr double kLeastThreadNs = 0.4;
// A multiprocessor's share of the memory's speed, on a data-center GPU.
constexpr double kBytesPerUnitNs = 20;
constexpr size_t kFilesNamed = 3;

struct Case {
  const model::Process* process;
  const std::vector<std::string>* sources;
  model::StackId stack{};
  double time_ns = 0;
  double saving_ns = 0;

  [[nodiscard]] double weight() const { return time_ns; }
  void absorb(const Case& other) {
    time_ns += other.time_ns;
    saving_ns += other.saving_ns;
  }
};

double share_saved_at(const model::CommandSite& site, const model::Process& process) {
  const double units = std::max(process.devices[process.work[site.work].device].units.count, 1U);
  const double each_ns = std::max(
      static_cast<double>(site.device_ns) / static_cast<double>(std::max<uint64_t>(site.calls, 1)),
      1.0);
  double least_ns = kLeastThreadNs * static_cast<double>(site.largest.threads) / units;
  // An optimized kernel must still read and write its arrays. One that is quicker than that already
  // uses only a part of them.
  const auto& given_bytes = process.device_memory.given_bytes;
  if (const auto given = given_bytes.find(site.stack); given != given_bytes.end()) {
    const double pass_ns = 2 * static_cast<double>(given->second) / (kBytesPerUnitNs * units);
    if (pass_ns <= each_ns) least_ns = std::max(least_ns, pass_ns);
  }
  return 1 - std::clamp(least_ns / each_ns, 1 / kUsualGain, 0.5);
}

// A launch is compiled with its kernel, so a stack that has other .cu files alone rules it out.
bool may_be_from(const std::vector<std::string>& sources, const model::Stack& stack) {
  bool has_others = false;
  for (const model::Frame* frame : stack.frames) {
    if (std::ranges::count(sources, model::file_name_of(frame->file)) > 0) return !has_others;
    has_others |= frame->file.ends_with(".cu");
  }
  return !has_others;
}

Finding describe(const Case& found) {
  std::vector<std::string> files = *found.sources;
  if (files.size() > kFilesNamed) {
    files.resize(kFilesNamed);
    files.emplace_back("others");
  }
  Finding finding{
      .cause = "device-debug",
      .stack = found.stack,
      .title =
          fmt::format("Kernels that were built for debugging take {}", time_text(found.time_ns)),
      .detail = fmt::format("nvcc compiled {} with -G, which turns off the optimization of device "
                            "code. Such kernels are usually several times as slow, and can be a "
                            "hundred times.",
                            list_text(files)),
      .fix =
          "Build without -G. To keep source lines for profilers and compute-sanitizer, pass -g "
          "-lineinfo."};
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    std::map<const model::Binary*, std::pair<HotSpots, Case>> by_binary;
    for (const model::CommandSite& site : process.profile.sites) {
      const model::Binary* binary = run.stacks.symbols().binary_of(run.launcher_of(site.stack));
      if (process.work[site.work].kind != model::CommandKind::kKernel || binary == nullptr ||
          binary->debug_sources.empty() ||
          !may_be_from(binary->debug_sources, run.stacks[site.stack]))
        continue;
      const double ns = static_cast<double>(site.device_ns) / process.profile.overlap;
      by_binary[binary].first.add(site.stack, ns);
      by_binary[binary].second.absorb(
          {.time_ns = ns, .saving_ns = ns * share_saved_at(site, process)});
    }
    for (const auto& [binary, kernels] : by_binary) {
      const auto& [lines, sum] = kernels;
      if (sum.time_ns >= kLeastShare * steady_ns_of(process) &&
          is_worth_saving(process, sum.saving_ns)) {
        merger.add(binary->debug_sources.front(),
                   {&process, &binary->debug_sources, lines.ranked(run.stacks).front().stack,
                    sum.time_ns, sum.saving_ns});
      }
    }
  }
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::debug_build
