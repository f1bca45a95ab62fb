// A library to preload, which sets the wall clock CLOCK_LEAD_S seconds ahead.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec* time) {
  const int status = (int)syscall(SYS_clock_gettime, clock, time);
  const char* lead = getenv("CLOCK_LEAD_S");
  if (clock == CLOCK_REALTIME && lead != NULL) time->tv_sec += atoi(lead);
  return status;
}
