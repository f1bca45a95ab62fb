// page-migration: managed memory moves between the host and the device by page faults, at a
// fraction of the speed of a prefetch.
#include <fmt/format.h>

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::page_migration {
namespace {

// Recording each migration makes it take about this much longer.
constexpr double kSlowdownToDevice = 1.8;
constexpr double kSlowdownToHost = 1.1;

struct Case {
  const model::Process* process;
  const model::DeviceLine* line;
  double to_device_bytes;
  double to_host_bytes;
  double duration_ns;
  bool is_scaled;

  [[nodiscard]] double bytes() const { return to_device_bytes + to_host_bytes; }
  // A prefetch to the host saves little, since the host must map each page again either way.
  [[nodiscard]] double weight() const {
    return to_device_bytes *
           (duration_ns / std::max(bytes(), 1.0) - 1 / usual_link_speed_of(*process));
  }
  void absorb(const Case& other) {
    to_device_bytes += other.to_device_bytes;
    to_host_bytes += other.to_host_bytes;
    duration_ns += other.duration_ns;
    is_scaled |= other.is_scaled;
  }
};

// Between two waits, CUPTI keeps the migrations of about 200 MB, and drops the rest without a sign.
// But if they had ended with their records, later launches would have been quicker by their time.
bool outlasts_its_records(const model::Process& process, const model::Migrations& moved) {
  constexpr uint64_t kLeastKeptBytes = 128'000'000;
  return moved.to_device_bytes >= kLeastKeptBytes &&
         std::ranges::any_of(process.profile.sites, [&](const model::CommandSite& site) {
           const model::Work& work = process.work[site.work];
           return site.stack == moved.stack && work.kind == model::CommandKind::kKernel &&
                  site.calls > 1 && work.times.timed() > 0 &&
                  site.device_ns < site.calls * work.times.min_ns() + moved.duration_ns / 2;
         });
}

// How many times the recorded migrations there were in all.
double scale_of(const model::Process& process, const model::DeviceLine& line) {
  const auto ratio = [](uint64_t a, uint64_t b) {
    return std::max(1.0, static_cast<double>(a) / static_cast<double>(std::max<uint64_t>(b, 1)));
  };
  const model::Migrations& moved = line.migrations;
  const bool has_stopped = moved.launches_seen > 0;
  if (moved.to_device_bytes > 2 * line.peak_bytes)
    return has_stopped ? ratio(moved.launches, moved.launches_seen) : 1;
  if (!has_stopped && !outlasts_its_records(process, moved)) return 1;
  // Memory that moves one way does so once, however many launches follow, and while kernels run.
  return std::min(ratio(line.peak_bytes, moved.to_device_bytes),
                  ratio(process.profile.split.kernel_ns, moved.duration_ns));
}

Case case_of(const model::Process& process, const model::DeviceLine& line) {
  const model::Migrations& moved = line.migrations;
  const double scale = scale_of(process, line);
  const double slowdown = std::lerp(
      kSlowdownToHost, kSlowdownToDevice,
      static_cast<double>(moved.to_device_bytes) /
          static_cast<double>(std::max<uint64_t>(moved.to_device_bytes + moved.to_host_bytes, 1)));
  return {&process,
          &line,
          scale * static_cast<double>(moved.to_device_bytes),
          scale * static_cast<double>(moved.to_host_bytes),
          std::min(scale * static_cast<double>(moved.duration_ns) / slowdown,
                   static_cast<double>(process.duration_ns)),
          scale > 1};
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const model::DeviceLine& line = *found.line;
  const model::Frame* site = stacks[line.stack].site;
  const bool goes_back = 4 * found.to_host_bytes >= found.to_device_bytes;
  const char* prefetch = site != nullptr && site->is_script  ? "your library's cudaMemPrefetchAsync"
                         : line.function.starts_with("cuda") ? "cudaMemPrefetchAsync"
                                                             : "cuMemPrefetchAsync";
  Finding finding{
      .cause = goes_back ? "both-ways" : "to-device",
      .stack = line.stack,
      .title = fmt::format("Page faults move {}{} of managed memory, and prefetching would save {}",
                           found.is_scaled ? "about " : "", size_text(found.bytes()),
                           time_text(found.weight())),
      .detail = fmt::format(
          "This line holds {}. Faults moved {} of it to the device and {} to the host, at {}/s. A "
          "prefetch to the device usually reaches {}/s.{}",
          size_text(line.peak_bytes), size_text(found.to_device_bytes),
          size_text(found.to_host_bytes), size_text(1e9 * found.bytes() / found.duration_ns),
          size_text(1e9 * usual_link_speed_of(*found.process)),
          found.is_scaled ? " This is extrapolated from the first launches." : ""),
      .fix = fmt::format(
          "Call {} to prefetch the block to the device before the kernel{}", prefetch,
          goes_back ? ", and to the host before the host uses it again. Better, do the host's part "
                      "in a kernel too, so that the block stays on the device."
                    : "."),
      .evidence = {{fact::bytes, model::to_count(found.bytes())},
                   {fact::to_device_bytes, model::to_count(found.to_device_bytes)},
                   {fact::held_bytes, line.peak_bytes}}};
  if (line.migrations.launches > 0) {
    finding.mentions.push_back(
        {"The last kernel that was given this memory", line.migrations.stack, " is at"});
  }
  set_saving(finding, found.weight());
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    for (const model::DeviceLine& line : process.device_memory.lines) {
      if (line.migrations.duration_ns == 0) continue;
      merger.add_up(run.stacks[line.stack].site_key(), case_of(process, line));
    }
  }
  merger.keep_if([](const Case& found) { return is_worth_saving(*found.process, found.weight()); });
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::page_migration
