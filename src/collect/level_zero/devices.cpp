#include "collect/level_zero/devices.hpp"

#include <cstring>

#include "collect/core/handle_map.hpp"

namespace gpuwhy::collect::level_zero {
namespace {

// The two clocks drift apart by up to 100 parts in a million.
constexpr uint64_t kAnchorLifeNs = 100'000'000;

struct Clock {
  double ns_per_tick;
  uint64_t kernel_mask;  // its counters wrap, some after minutes
  uint64_t shared_mask;  // of the bits that a kernel's and the device's have in common
  uint64_t anchor_ns;
  uint64_t anchor_ticks;
};
constinit HandleMap<Clock> g_clocks;

uint64_t mask_of(uint32_t bits) {
  return bits == 0 || bits >= 64 ? UINT64_MAX : (uint64_t{1} << bits) - 1;
}

uint64_t memory_of(ze_device_handle_t device) {
  std::array<ze_device_memory_properties_t, 8> parts{};
  parts.fill({.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES});
  auto count = static_cast<uint32_t>(parts.size());
  if (g_loader.zeDeviceGetMemoryProperties(device, &count, parts.data()) != ZE_RESULT_SUCCESS)
    return 0;
  uint64_t bytes = 0;
  for (const auto& part : parts) bytes += part.totalSize;
  return bytes;
}

// How long ago the device's counter had that value.
uint64_t age_ns_of(ze_device_handle_t device, Clock& clock, uint64_t ticks, uint64_t time_ns) {
  if (uint64_t host_ticks = 0; time_ns > clock.anchor_ns + kAnchorLifeNs) {
    if (g_loader.zeDeviceGetGlobalTimestamps(device, &host_ticks, &clock.anchor_ticks) !=
        ZE_RESULT_SUCCESS) {
      return UINT64_MAX;
    }
    clock.anchor_ns = now_ns();
  }
  const double since_anchor_ns =
      static_cast<double>(time_ns) - static_cast<double>(clock.anchor_ns);
  const uint64_t before = (clock.anchor_ticks - ticks) & clock.shared_mask;
  const uint64_t after = (ticks - clock.anchor_ticks) & clock.shared_mask;
  const double ticks_before =
      before <= after ? static_cast<double>(before) : -static_cast<double>(after);
  return static_cast<uint64_t>(
      std::clamp(since_anchor_ns + ticks_before * clock.ns_per_tick, 0.0, 1e18));
}

}  // namespace

void note_device(ze_device_handle_t device) {
  if (device == nullptr || g_clocks.find(device) != nullptr) return;
  // This version gives the clock in ticks a second. A driver that does not know it gives
  // nanoseconds a tick.
  constexpr uint64_t kSlowestClockHz = 100'000;
  ze_device_properties_t about{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
  if (g_loader.zeDeviceGetProperties(device, &about) != ZE_RESULT_SUCCESS) return;
  const auto resolution = static_cast<double>(about.timerResolution);
  g_clocks.set(device,
               {about.timerResolution >= kSlowestClockHz ? 1e9 / resolution : resolution,
                mask_of(about.kernelTimestampValidBits),
                mask_of(about.kernelTimestampValidBits) & mask_of(about.timestampValidBits)});
  record_now(
      format::Device{handle_of(device),
                     {about.name, strnlen(about.name, sizeof about.name)},
                     memory_of(device),
                     about.maxMemAllocSize,
                     (about.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0,
                     {about.numSlices * about.numSubslicesPerSlice, about.physicalEUSimdWidth}});
}

void add_times(ze_device_handle_t device, ze_event_handle_t event, uint64_t enqueue_ns,
               format::Completion& completion) {
  Clock* clock = g_clocks.find(device);
  ze_kernel_timestamp_result_t stamps{};
  if (clock == nullptr || g_loader.zeEventQueryKernelTimestamp(event, &stamps) != ZE_RESULT_SUCCESS)
    return;
  const uint64_t ticks = (stamps.global.kernelEnd - stamps.global.kernelStart) & clock->kernel_mask;
  const uint64_t time_ns = now_ns();
  const uint64_t age_ns = age_ns_of(device, *clock, stamps.global.kernelStart, time_ns);
  const double exact_ns = static_cast<double>(ticks) * clock->ns_per_tick;
  completion.timed = true;
  completion.start_ns = std::max(enqueue_ns, time_ns - std::min(time_ns, age_ns));
  completion.latency_ns = completion.start_ns - enqueue_ns;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive, and the collector has no libm
  completion.duration_ns = static_cast<uint64_t>(exact_ns + 0.5);
}

}  // namespace gpuwhy::collect::level_zero
