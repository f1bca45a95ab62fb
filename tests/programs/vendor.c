// A library that is shipped stripped. It reads into a staging area and returns a copy, which leaks.
#include "support.h"

const void* vendor_fetch(cl_command_queue queue, cl_mem buffer, size_t bytes) {
  static char staging[1 << 18];
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, staging, 0, NULL, NULL));
  return memcpy(malloc(bytes), staging, bytes);
}
