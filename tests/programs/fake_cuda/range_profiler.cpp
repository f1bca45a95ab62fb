// Says that each kernel which runs in a range has used nine tenths of the memory's bandwidth.
//
// It waits for the device wherever CUPTI 13.0 was seen to on an H200, and like that one's, a range
// that the client opens is 50 microseconds longer than its kernels.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "fake.hpp"

namespace {

constexpr double kWithoutWarpsNs = 500;
constexpr double kCyclesPerNs = 2;

size_t g_runs_at_start = 0;
size_t g_runs = 0;
bool g_is_automatic = false;
bool g_is_started = false;
uint8_t g_passes_of_host = 1;
uint8_t g_passes = 1;

// FAKE_CUPTI_CONFLICT names the start of a metric that cannot share a pass with the count of warps.
void add_metrics(const char** names, size_t count) {
  const auto has = [&](const char* start) {
    return start != nullptr && std::any_of(names, names + count, [&](std::string_view name) {
             return name.starts_with(start);
           });
  };
  g_passes_of_host = has("sm__warps_active") && has(getenv("FAKE_CUPTI_CONFLICT")) ? 2 : 1;
}

void stop() {
  fake_wait_for_device();
  g_runs = fake_runs - g_runs_at_start;
  g_is_started = fake_launches_wait = false;
}

double value_of(std::string_view name) {
  const auto runs = static_cast<double>(g_runs);
  const double kernel_ns = fake_setting("FAKE_CUDA_KERNEL_NS", 1000);
  const double margin_ns = fake_setting("FAKE_CUPTI_MARGIN_NS", 50'000);
  const double range_ns = runs * kernel_ns + (g_is_automatic ? 0 : margin_ns);
  if (g_passes > 1 && !g_is_automatic) return NAN;
  if (name == "gpu__time_duration.sum") return range_ns;
  if (name == "sm__cycles_elapsed.max") return range_ns * kCyclesPerNs;
  if (name == "sm__cycles_active.max") return runs * (kernel_ns - kWithoutWarpsNs) * kCyclesPerNs;
  if (name == "dram__bytes.sum") return runs * 1000;
  const double percent =
      name.starts_with("dram") ? fake_setting("FAKE_CUPTI_MEMORY_PERCENT", 90) : 10;
  return name.ends_with("_elapsed") ? percent * runs * kernel_ns / range_ns : percent;
}

}  // namespace

#define SUCCEEDS(function, type, effect)                            \
  CUptiResult function([[maybe_unused]] CUpti_##type##_Params* p) { \
    effect;                                                         \
    return CUPTI_SUCCESS;                                           \
  }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
SUCCEEDS(cuptiDeviceGetChipName, Device_GetChipName, p->pChipName = "XY100")
SUCCEEDS(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability, fake_wait_for_device(); p->counterAvailabilityImageSize = 8)
SUCCEEDS(cuptiProfilerHostInitialize, Profiler_Host_Initialize, )
SUCCEEDS(cuptiProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics, add_metrics(p->ppMetricNames, p->numMetrics))
SUCCEEDS(cuptiProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, p->configImageSize = 8)
SUCCEEDS(cuptiProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, *p->pConfigImage = g_passes_of_host)
SUCCEEDS(cuptiProfilerHostGetNumOfPasses, Profiler_Host_GetNumOfPasses, p->numOfPasses = *p->pConfigImage)
SUCCEEDS(cuptiRangeProfilerEnable, RangeProfiler_Enable, )
SUCCEEDS(cuptiRangeProfilerDisable, RangeProfiler_Disable, stop())
SUCCEEDS(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize, p->counterDataSize = 8)
SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize, )
SUCCEEDS(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig, g_is_automatic = p->range == CUPTI_AutoRange; g_passes = *p->pConfig)
SUCCEEDS(cuptiRangeProfilerPushRange, RangeProfiler_PushRange, fake_wait_for_device())
SUCCEEDS(cuptiRangeProfilerPopRange, RangeProfiler_PopRange, fake_wait_for_device())
SUCCEEDS(cuptiRangeProfilerStop, RangeProfiler_Stop, stop())
SUCCEEDS(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData, )
SUCCEEDS(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo, p->numTotalRanges = g_is_automatic ? g_runs : 1)
// clang-format on

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*p*/) {
  return static_cast<CUptiResult>(fake_setting("FAKE_CUPTI_COUNTERS_ERROR", CUPTI_SUCCESS));
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* /*p*/) {
  if (g_is_started) return CUPTI_ERROR_INVALID_OPERATION;
  usleep(2000);  // in which other threads have time to launch
  fake_wait_for_device();
  g_is_started = true;
  g_runs_at_start = fake_runs;
  fake_launches_wait = g_is_automatic;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* p) {
  std::transform(p->ppMetricNames, p->ppMetricNames + p->numMetrics, p->pMetricValues, value_of);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
