// device-leak: buffers that one line keeps creating and the program does not release.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/leaks.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::ObjectKind;

constexpr double kMinBuffers = 8;  // fewer are a program's arrays, however they were made
constexpr double kMinBytes = 4e6;
// So many leak whatever their size, since each is a handle and takes at least a page. It is also
// what tells a leak from loading where no commands run.
constexpr double kManyBuffers = 64;

std::string cause_of(const model::Holding& holding) {
  return holding.kind == ObjectKind::kBuffer || holding.kind == ObjectKind::kSharedMemory ? "driver"
                                                                                          : "";
}

bool matters(const Leak& leak) {
  const Growth& growth = leak.growth;
  if (growth.count >= kManyBuffers && !growth.released) return true;
  return growth.follows_device_work && growth.count >= kMinBuffers && growth.gained >= kMinBytes;
}

Finding describe(const Leak& leak, const model::StackTable& stacks) {
  const model::Process& process = *leak.process;
  const model::Device device = leak.holding->device < process.devices.size()
                                   ? process.devices[leak.holding->device]
                                   : model::Device{};
  std::optional<double> room_bytes;
  if (device.memory_bytes > process.peak_device_bytes) {
    room_bytes = static_cast<double>(device.memory_bytes - process.peak_device_bytes);
  }
  Finding finding = describe_memory_leak(leak, room_bytes, "on the device");
  finding.title =
      fmt::format("{} leak {} of device memory", count_text(leak.growth.count, "buffer"),
                  size_text(leak.growth.amount));
  if (device.uses_host_memory) finding.detail += " This device's memory is host memory.";
  finding.fix = fmt::format(
      "Call {} on each buffer from this {} when you are done with it, once more for each retain, "
      "and on "
      "its sub-buffers. Better, create it once before the loop and reuse it.",
      release_function(leak.holding->kind), leak.holding->function);
  if (is_script_object(stacks[finding.stack], *leak.holding)) {
    finding.fix = advice_on_references(*leak.holding);
  }
  const auto& holdings = process.history.holdings();
  for (const model::Holding& views : holdings) {
    const bool keeps_them =
        views.viewed && &holdings[static_cast<size_t>(*views.viewed)] == leak.holding &&
        views.live_count >= leak.holding->live_count / 2 && views.live_count > 0;
    if (keeps_them) {
      finding.mentions.push_back(
          {fmt::format("kept alive by {}",
                       count_text(views.live_count,
                                  views.kind == ObjectKind::kView ? "sub-buffer" : "mapping")),
           views.stack});
    }
  }
  finding.evidence.emplace_back("owner", owner_of(stacks[finding.stack], *leak.holding));
  return finding;
}

}  // namespace

std::vector<Finding> find_device_leaks(const model::Run& run) {
  return find_leaks(run, {cause_of, kManyBuffers, matters,
                          [&](const Leak& leak) { return describe(leak, run.stacks); }});
}

}  // namespace gpuwhy::diagnose
