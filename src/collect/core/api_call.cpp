#include "collect/core/api_call.hpp"

#include <sys/resource.h>

#include <cerrno>

namespace gpuwhy::collect {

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
