// Stands in for the CUDA collector in a build with no CUDA toolkit, so that the report says so.
#include "collect/core/next_symbol.hpp"
#include "collect/core/recorder.hpp"
#include "collect/cuda/cuda.hpp"

namespace gpuwhy::collect::cuda {

void wrap_driver() {}
void wrap_driver_for(void* /*library*/, bool /*is_forked*/) {}
void start() { record_now(format::Notice{format::NoticeKind::kNoCudaCollector}); }
void stop_after_fork() {}
void wrap_pointers_in(std::span<uint64_t> /*words*/) {}
bool is_wrapping() { return false; }
void begin_attachment() {}
void end_attachment() {}
format::Handle traced_device(int /*ordinal*/) { return {}; }
void record_card_at_failure(format::Failure& /*failure*/) {}
void time_next_commands() {}
void wait_for_times() {}

bool is_shared_entry(const char* /*name*/) { return false; }
void* find_shared_entry(void* library, const char* name) { return real_dlsym()(library, name); }

}  // namespace gpuwhy::collect::cuda
