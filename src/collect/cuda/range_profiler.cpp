#include "collect/cuda/range_profiler.hpp"

#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <span>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect::cuda {
namespace {

GPUWHY_CUPTI(cuptiDeviceGetChipName);
GPUWHY_CUPTI(cuptiGetResultString);
GPUWHY_CUPTI(cuptiProfilerGetCounterAvailability);
GPUWHY_CUPTI(cuptiProfilerHostConfigAddMetrics);
GPUWHY_CUPTI(cuptiProfilerHostDeinitialize);
GPUWHY_CUPTI(cuptiProfilerHostEvaluateToGpuValues);
GPUWHY_CUPTI(cuptiProfilerHostGetConfigImage);
GPUWHY_CUPTI(cuptiProfilerHostGetConfigImageSize);
GPUWHY_CUPTI(cuptiProfilerHostInitialize);
GPUWHY_CUPTI(cuptiProfilerInitialize);
GPUWHY_CUPTI(cuptiRangeProfilerCounterDataImageInitialize);
GPUWHY_CUPTI(cuptiRangeProfilerDecodeData);
GPUWHY_CUPTI(cuptiRangeProfilerDisable);
GPUWHY_CUPTI(cuptiRangeProfilerEnable);
GPUWHY_CUPTI(cuptiRangeProfilerGetCounterDataInfo);
GPUWHY_CUPTI(cuptiRangeProfilerGetCounterDataSize);
GPUWHY_CUPTI(cuptiRangeProfilerSetConfig);
GPUWHY_CUPTI(cuptiRangeProfilerStart);
GPUWHY_CUPTI(cuptiRangeProfilerStop);

// The gauges in their order, and then the duration and the bytes.
constinit std::array<const char*, format::kGauges + 2> g_metrics = {
    "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__inst_executed.avg.pct_of_peak_sustained_active",
    "sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_elapsed",
    "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_elapsed",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed",
    "lts__t_sectors.avg.pct_of_peak_sustained_elapsed",
    "dram__bytes.avg.pct_of_peak_sustained_elapsed",
    "gpu__time_duration.sum",
    "dram__bytes.sum",
};

// A second range shows that another thread's kernel came between.
constexpr size_t kRanges = 2;

class Image {
 public:
  bool resize(size_t bytes) {
    if (bytes != bytes_.size()) {
      if (!bytes_.empty()) free_pages(bytes_.data(), bytes_.size());
      auto* pages = static_cast<uint8_t*>(allocate_pages(bytes));
      bytes_ = {pages, pages != nullptr ? bytes : 0};
    }
    return !bytes_.empty();
  }
  [[nodiscard]] uint8_t* data() const { return bytes_.data(); }
  [[nodiscard]] size_t size() const { return bytes_.size(); }

 private:
  std::span<uint8_t> bytes_;
};

constinit CUdevice g_device = -1;  // that the next three are for
constinit CUpti_Profiler_Host_Object* g_host = nullptr;
constinit Image g_availability;
constinit Image g_configuration;
constinit Image g_values;
// The profiler stays enabled on it, since enabling takes ten times as long as a reading.
constinit CUcontext g_context = nullptr;
constinit CUpti_RangeProfiler_Object* g_profiler = nullptr;

bool succeeded(CUptiResult status, const char* function) {
  if (status == CUPTI_SUCCESS) return true;
  const char* error = "an unknown error";
  real_cuptiGetResultString(status, &error);
  std::array<char, 160> text{};
  snprintf(text.data(), text.size(), "%s to %s", error, function);
  record_now(format::Notice{format::NoticeKind::kNoCounters, text.data()});
  return false;
}

// CUPTI's functions each take one structure, which starts with its size.
#define PARAMETERS(type, name, ...) \
  CUpti_##type name { CUpti_##type##_STRUCT_SIZE, nullptr, __VA_ARGS__ }
#define CALL(function, parameters) succeeded(real_##function(&(parameters)), #function)

bool start_host(CUcontext context, CUdevice device) {
  if (g_host != nullptr) {
    PARAMETERS(Profiler_Host_Deinitialize_Params, old, std::exchange(g_host, nullptr));
    real_cuptiProfilerHostDeinitialize(&old);
  }
  PARAMETERS(Profiler_Initialize_Params, start);
  PARAMETERS(Device_GetChipName_Params, chip, static_cast<size_t>(device));
  PARAMETERS(Profiler_GetCounterAvailability_Params, available, context);
  if (!CALL(cuptiProfilerInitialize, start) || !CALL(cuptiDeviceGetChipName, chip) ||
      !CALL(cuptiProfilerGetCounterAvailability, available) ||
      !g_availability.resize(available.counterAvailabilityImageSize)) {
    return false;
  }
  available.pCounterAvailabilityImage = g_availability.data();
  PARAMETERS(Profiler_Host_Initialize_Params, host, CUPTI_PROFILER_TYPE_RANGE_PROFILER,
             chip.pChipName, g_availability.data());
  if (!CALL(cuptiProfilerGetCounterAvailability, available) ||
      !CALL(cuptiProfilerHostInitialize, host)) {
    return false;
  }
  g_host = host.pHostObject;
  return true;
}

bool schedule_metrics() {
  PARAMETERS(Profiler_Host_ConfigAddMetrics_Params, add, g_host, g_metrics.data(),
             g_metrics.size());
  PARAMETERS(Profiler_Host_GetConfigImageSize_Params, size, g_host);
  if (!CALL(cuptiProfilerHostConfigAddMetrics, add) ||
      !CALL(cuptiProfilerHostGetConfigImageSize, size) ||
      !g_configuration.resize(size.configImageSize)) {
    return false;
  }
  PARAMETERS(Profiler_Host_GetConfigImage_Params, image, g_host, g_configuration.size(),
             g_configuration.data());
  return CALL(cuptiProfilerHostGetConfigImage, image);
}

bool enable(CUcontext context, CUdevice device) {
  if (context == g_context) return true;
  leave_context(g_context);
  if (std::exchange(g_device, -1) != device &&
      !(start_host(context, device) && schedule_metrics())) {
    return false;
  }
  g_device = device;
  PARAMETERS(RangeProfiler_Enable_Params, on, context);
  if (!CALL(cuptiRangeProfilerEnable, on)) return false;
  g_context = context;
  g_profiler = on.pRangeProfilerObject;
  PARAMETERS(RangeProfiler_GetCounterDataSize_Params, size, g_profiler, g_metrics.data(),
             g_metrics.size(), kRanges, kRanges);
  return CALL(cuptiRangeProfilerGetCounterDataSize, size) && g_values.resize(size.counterDataSize);
}

bool start() {
  PARAMETERS(RangeProfiler_CounterDataImage_Initialize_Params, clear, g_profiler, g_values.size(),
             g_values.data());
  PARAMETERS(RangeProfiler_SetConfig_Params, configure, g_profiler, g_configuration.size(),
             g_configuration.data(), g_values.size(), g_values.data(), CUPTI_AutoRange,
             CUPTI_KernelReplay, kRanges, 1, 1, 0, 1);
  PARAMETERS(RangeProfiler_Start_Params, on, g_profiler);
  return CALL(cuptiRangeProfilerCounterDataImageInitialize, clear) &&
         CALL(cuptiRangeProfilerSetConfig, configure) && CALL(cuptiRangeProfilerStart, on);
}

// A counter that was not read gives NaN.
uint64_t whole_number(double value) {
  return value > 0 ? static_cast<uint64_t>(std::min(value, 1e18)) : 0;
}

}  // namespace

bool start_range(CUcontext context, CUdevice device) {
  if (real_cuptiRangeProfilerEnable.get() == nullptr) {
    record_now(format::Notice{format::NoticeKind::kNoCounters, format::kOldCupti});
    return false;
  }
  if (enable(context, device) && start()) return true;
  leave_context(g_context);
  return false;
}

std::optional<format::Counters> finish_range() {
  std::array<double, g_metrics.size()> values{};
  PARAMETERS(RangeProfiler_Stop_Params, off, g_profiler);
  PARAMETERS(RangeProfiler_DecodeData_Params, decode, g_profiler);
  PARAMETERS(RangeProfiler_GetCounterDataInfo_Params, ranges, g_values.data(), g_values.size());
  PARAMETERS(Profiler_Host_EvaluateToGpuValues_Params, evaluate, g_host, g_values.data(),
             g_values.size(), 0, g_metrics.data(), g_metrics.size(), values.data());
  if (!CALL(cuptiRangeProfilerStop, off) || !CALL(cuptiRangeProfilerDecodeData, decode) ||
      !CALL(cuptiRangeProfilerGetCounterDataInfo, ranges) || ranges.numTotalRanges != 1 ||
      !CALL(cuptiProfilerHostEvaluateToGpuValues, evaluate)) {
    return std::nullopt;
  }
  format::Counters counters{.duration_ns = whole_number(values[format::kGauges]),
                            .memory_bytes = whole_number(values[format::kGauges + 1])};
  for (size_t gauge = 0; gauge < format::kGauges; ++gauge) {
    counters.shares[gauge] = static_cast<uint32_t>(
        whole_number(std::min(values[gauge], 100.0) / 100 * format::Counters::kWhole));
  }
  return counters.duration_ns > 0 ? std::optional(counters) : std::nullopt;
}

void leave_context(CUcontext context) {
  if (context == nullptr || context != g_context) return;
  PARAMETERS(RangeProfiler_Disable_Params, off, g_profiler);
  real_cuptiRangeProfilerDisable(&off);
  g_context = nullptr;
}

}  // namespace gpuwhy::collect::cuda
