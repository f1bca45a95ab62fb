// In place of range_profiler.cpp, where the toolkit is too old to have its headers.
#include "collect/core/recorder.hpp"
#include "collect/cuda/range_profiler.hpp"

namespace gpuwhy::collect::cuda {

bool start_range(CUcontext /*context*/, CUdevice /*device*/, uint8_t& /*pass*/) {
  record_now(format::Notice{format::NoticeKind::kNoCounters, format::kOldHeaders});
  return false;
}
bool finish_range(format::Counters& /*counters*/) { return false; }
void stop_profiler() {}
size_t passes_in_a_reading() { return 1; }
CUcontext profiled_context() { return nullptr; }
void forget_profiler() {}

}  // namespace gpuwhy::collect::cuda
