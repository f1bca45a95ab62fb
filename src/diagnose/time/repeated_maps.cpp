// The part of redundant-transfer for OpenMP: a construct copies the same host arrays in each run.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::repeated_maps {
namespace {

using model::ConstructRuns;

constexpr uint64_t kLeastRunsForEachArray = 8;
constexpr uint64_t kLeastBytesInEachRun = uint64_t{64} * 1024;

struct Case {
  const model::Process* process;
  model::StackId stack;
  uint64_t runs;
  uint64_t to_device_bytes;
  uint64_t from_device_bytes;
  double time_ns;
  double saving_ns;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    runs += other.runs;
    to_device_bytes += other.to_device_bytes;
    from_device_bytes += other.from_device_bytes;
    time_ns += other.time_ns;
    saving_ns += other.saving_ns;
  }
};

// Where the device's own API is not traced, the copies have no times. The samples that are in the
// runtime, and not in a region's code, are then shared out by the bytes copied.
double copying_ns(const model::Process& process, const ConstructRuns& row,
                  const model::StackTable& stacks) {
  uint64_t ns = 0;
  for (const model::CommandSite& site : process.profile.sites) {
    if (site.bytes > 0 && site.stack == row.stack) ns += std::max(site.device_ns, site.call_ns);
  }
  if (ns > 0) return static_cast<double>(ns);
  for (const model::HostSample& sample : process.samples.all) {
    const auto& frames = stacks[sample.stack].frames;
    const auto caller = std::ranges::find_if(
        frames, [](auto* frame) { return frame->owner != model::CodeOwner::kSystem; });
    if (sample.activity == model::ThreadActivity::kRunning && caller != frames.end() &&
        model::contains_any((*caller)->module, {"/libomptarget"}))
      ns += sample.duration_ns;
  }
  const auto bytes_of = [](const ConstructRuns& each) {
    return static_cast<double>(each.to_device_bytes + each.from_device_bytes);
  };
  double all_bytes = 0;
  for (const ConstructRuns& each : process.constructs) all_bytes += bytes_of(each);
  return static_cast<double>(ns) * bytes_of(row) / all_bytes;
}

bool repeats_its_copies(const ConstructRuns& row) {
  return row.is_shown && row.placement == model::Placement::kDevice &&
         (row.construct == model::Construct::kRegion ||
          row.construct == model::Construct::kDataBegin) &&
         row.unchanged_bytes > 0 && row.unchanged_bytes >= row.changed_bytes &&
         !row.largest_arrays.empty() && row.largest_arrays.size() < ConstructRuns::kMostArrays &&
         row.runs >= kLeastRunsForEachArray * row.largest_arrays.size() &&
         row.to_device_bytes >= kLeastBytesInEachRun * row.runs;
}

Finding describe(const Case& found) {
  const uint64_t bytes = found.to_device_bytes + found.from_device_bytes;
  Finding finding{.cause = "mapped-again",
                  .stack = found.stack,
                  .title = fmt::format("Mapping the same arrays {} copies {}",
                                       count_text(found.runs, "time"), size_text(bytes)),
                  .detail = fmt::format(
                      "The arrays are not kept on the device, so each run of this construct "
                      "copies {} to it and {} back. That takes about {} in all.",
                      size_text(found.to_device_bytes / found.runs),
                      size_text(found.from_device_bytes / found.runs), time_text(found.time_ns)),
                  .fix =
                      "If they fit on the device, map them once, in a `target data` construct "
                      "around the loop. Inside it, use `target update` for only those that the "
                      "host reads or changes between the runs.",
                  .evidence = {{fact::calls, found.runs}, {fact::bytes, bytes}}};
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const ConstructRuns& row : process.constructs) {
      if (!repeats_its_copies(row)) continue;
      const double ns =
          std::min(copying_ns(process, row, run.stacks), static_cast<double>(row.total_ns));
      const auto unchanged = static_cast<double>(row.unchanged_bytes);
      merger.add_up(run.stacks[row.stack].site_key(),
                    {&process, row.stack, row.runs, row.to_device_bytes, row.from_device_bytes, ns,
                     ns * unchanged / (unchanged + static_cast<double>(row.changed_bytes))});
    }
  }
  merger.keep_if(
      [](const Case& found) { return is_worth_saving(*found.process, found.saving_ns); });
  return merger.findings(describe);
}

}  // namespace gpuwhy::diagnose::repeated_maps
