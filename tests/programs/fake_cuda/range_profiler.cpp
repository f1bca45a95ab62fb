// Says that each kernel which runs in a range has used nine tenths of the memory's bandwidth.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <string_view>

#include "fake.hpp"

namespace {

size_t g_runs_at_start = 0;

}  // namespace

#define SUCCEEDS(function, type, effect)                            \
  CUptiResult function([[maybe_unused]] CUpti_##type##_Params* p) { \
    effect;                                                         \
    return CUPTI_SUCCESS;                                           \
  }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
SUCCEEDS(cuptiDeviceGetChipName, Device_GetChipName, )
SUCCEEDS(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability, p->counterAvailabilityImageSize = 8)
SUCCEEDS(cuptiProfilerHostInitialize, Profiler_Host_Initialize, )
SUCCEEDS(cuptiProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics, )
SUCCEEDS(cuptiProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, p->configImageSize = 8)
SUCCEEDS(cuptiProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, )
SUCCEEDS(cuptiRangeProfilerEnable, RangeProfiler_Enable, )
SUCCEEDS(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize, p->counterDataSize = 8)
SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize, )
SUCCEEDS(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig, )
SUCCEEDS(cuptiRangeProfilerStart, RangeProfiler_Start, g_runs_at_start = fake_runs)
SUCCEEDS(cuptiRangeProfilerStop, RangeProfiler_Stop, )
SUCCEEDS(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData, )
SUCCEEDS(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo, p->numTotalRanges = fake_runs - g_runs_at_start)
// clang-format on

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*p*/) {
  return static_cast<CUptiResult>(fake_setting("FAKE_CUPTI_COUNTERS_ERROR", CUPTI_SUCCESS));
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* p) {
  for (size_t i = 0; i < p->numMetrics; ++i) {
    const std::string_view name = p->ppMetricNames[i];
    p->pMetricValues[i] = name.ends_with(".sum") ? 1000 : name.starts_with("dram") ? 90 : 10;
  }
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
