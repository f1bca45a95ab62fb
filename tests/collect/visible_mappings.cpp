// The recorder maps memory by bare system calls, to go past its own hooks. ThreadSanitizer would
// then take an address that one thread has unmapped and another has been given for shared memory.
// With --wrap=syscall, those calls go through libc, where it sees them.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" long __real_syscall(long number, ...);

extern "C" long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  void* address = reinterpret_cast<void*>(a);
  if (number == SYS_munmap) return munmap(address, b);
  if (number != SYS_mmap) return __real_syscall(number, a, b, c, d, e, f);
  return reinterpret_cast<intptr_t>(
      mmap(address, b, static_cast<int>(c), static_cast<int>(d), static_cast<int>(e), f));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
