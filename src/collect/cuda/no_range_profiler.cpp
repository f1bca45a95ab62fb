// In place of range_profiler.cpp, where the toolkit is too old to have its headers.
#include "collect/core/recorder.hpp"
#include "collect/cuda/range_profiler.hpp"

namespace gpuwhy::collect::cuda {

bool start_range(CUcontext /*context*/, CUdevice /*device*/) {
  record_now(format::Notice{format::NoticeKind::kNoCounters, format::kOldHeaders});
  return false;
}
std::optional<format::Counters> finish_range() { return std::nullopt; }
void leave_context(CUcontext /*context*/) {}

}  // namespace gpuwhy::collect::cuda
