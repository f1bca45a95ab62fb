// pageable-transfer: large copies go through the driver's own pinned buffer, at a fraction of the
// link's speed.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/savings.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose::pageable_transfer {
namespace {

using model::CommandKind;
using model::CommandSite;

constexpr uint64_t kMinCalls = 4;  // pinning costs about as much as a few copies
constexpr uint64_t kMinBytesEach = uint64_t{256} * 1024;

struct Case {
  const model::Process* process;
  CommandSite site;
  double saving_ns = 0;
  bool speed_is_measured = false;

  [[nodiscard]] double weight() const { return saving_ns; }
  void absorb(const Case& other) {
    site.calls += other.site.calls;
    site.bytes += other.site.bytes;
    site.device_ns += other.site.device_ns;
    saving_ns += other.saving_ns;
  }
};

bool is_large(const CommandSite& site) {
  return site.device_ns > 0 && site.bytes >= kMinBytesEach * site.calls;
}

double speed_of(const CommandSite& site) {
  return static_cast<double>(site.bytes) / static_cast<double>(site.device_ns);
}

std::optional<double> pinned_speed_in(const model::Process& process) {
  CommandSite pinned;
  for (const CommandSite& site : process.profile.sites) {
    const CommandKind kind = process.work[site.work].kind;
    if (!site.is_pageable && is_large(site) &&
        (kind == CommandKind::kHostToDevice || kind == CommandKind::kDeviceToHost)) {
      pinned.bytes += site.bytes;
      pinned.device_ns += site.device_ns;
    }
  }
  return pinned.bytes > 0 ? std::optional(speed_of(pinned)) : std::nullopt;
}

Finding describe(const Case& found, const model::StackTable& stacks) {
  const CommandSite& site = found.site;
  const model::Work& work = found.process->work[site.work];
  const model::Frame* frame = stacks[site.stack].site;
  const bool is_upload = work.kind == CommandKind::kHostToDevice;
  const double pinned_speed =
      static_cast<double>(site.bytes) / (static_cast<double>(site.device_ns) - found.saving_ns);
  Finding finding{
      .cause = is_upload ? "host-to-device" : "device-to-host",
      .stack = site.stack,
      .title = fmt::format("Copying {} {} pageable memory loses {}", size_text(site.bytes),
                           is_upload ? "from" : "to", time_text(found.saving_ns)),
      .detail =
          fmt::format("{} run at {}/s, and cannot overlap with kernels. Pinned memory {} {}/s.",
                      count_text(site.calls, "transfer"), size_text(1e9 * speed_of(site)),
                      found.speed_is_measured ? "reaches, in this process," : "usually reaches",
                      size_text(1e9 * pinned_speed)),
      .fix = frame != nullptr && frame->is_script && terms_of(work.api).has_tensor_libraries
                 ? "Pin the host array once and reuse it: pin_memory=True in PyTorch, "
                   "cupyx.empty_pinned in CuPy."
                 : fmt::format("Take the host memory from {}, once, and reuse it.",
                               terms_of(work.api).allocate_pinned),
      .evidence = {{fact::calls, site.calls},
                   {fact::bytes, site.bytes},
                   {fact::bytes_per_second, model::to_count(1e9 * speed_of(site))}}};
  set_saving(finding, found.saving_ns);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const model::Process& process : run.processes) {
    const std::optional<double> measured = pinned_speed_in(process);
    for (const CommandSite& site : process.profile.sites) {
      // A library that saves or loads a file chooses its own buffers.
      const auto meaning = meaning_of(run.stacks[site.stack]);
      if (!site.is_pageable || !is_large(site) ||
          (meaning &&
           (meaning->pursuit == Pursuit::kLoading || meaning->pursuit == Pursuit::kOutput)))
        continue;
      const double saving_ns =
          static_cast<double>(site.device_ns) -
          static_cast<double>(site.bytes) / measured.value_or(usual_link_speed_of(process));
      const Case found{&process, site, saving_ns, measured.has_value()};
      const auto direction = static_cast<int>(process.work[site.work].kind);
      merger.add_up(fmt::format("{} {}", run.stacks[site.stack].site_key(), direction), found);
    }
  }
  merger.keep_if([](const Case& found) {
    return found.site.calls >= kMinCalls && is_worth_saving(*found.process, found.saving_ns);
  });
  return merger.findings([&](const Case& found) { return describe(found, run.stacks); });
}

}  // namespace gpuwhy::diagnose::pageable_transfer
