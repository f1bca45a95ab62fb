#include "collect/core/api_call.hpp"

#include <sys/resource.h>

#include <cerrno>

#include "collect/host/faults.hpp"
#include "collect/host/sampling.hpp"
#include "format/system.hpp"

namespace gpuwhy::collect {

void note_time_off_cpu(uint64_t time_ns) {
  t_thread.off_cpu_ns = time_ns - format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void record_gap(uint64_t end_ns) {
  host::note_gpu_use();
  host::watch_faults();
  const uint64_t off_before_ns = t_thread.off_cpu_ns;
  note_time_off_cpu(end_ns);
  const uint64_t start_ns = std::exchange(t_thread.call_end_ns, end_ns);
  if (Recorder recorder; recorder && start_ns != 0) {
    const uint64_t gap_ns = end_ns - start_ns;
    const uint64_t off_ns = t_thread.off_cpu_ns - std::min(t_thread.off_cpu_ns, off_before_ns);
    recorder.write(end_ns, format::HostGap{gap_ns, gap_ns - std::min(gap_ns, off_ns)});
  }
}

void record_resident_memory() {
  const int saved_errno = errno;
  if (const auto sample = format::memory_of(0)) record_now(*sample);
  errno = saved_errno;
}

void append_failure(Recorder& recorder, format::Role role, format::Failure failure) {
  if (role != format::Role::kQuery) {
    const int saved_errno = errno;
    failure.stack = recorder.stack();
    rlimit limit{};
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      failure.address_space_limit_bytes = limit.rlim_cur;
      failure.address_space_bytes = format::own_address_space_bytes();
    }
    errno = saved_errno;
  }
  recorder.append(failure);
}

}  // namespace gpuwhy::collect
