// An n-body loop with two leaks. Each step's positions are read into a new block, which is linear.
// An energy log is copied to make room for each entry, which is quadratic and has nothing to do
// with the GPU. With --fixed, both are freed.
#include "example.h"

enum { kBodies = 4096, kSteps = 800, kLogEntryBytes = 512 };
static const size_t kPositionBytes = kBodies * sizeof(cl_float4);

static const char* const kSource =
    "kernel void advance(global float4* positions) {"
    "  const int body = get_global_id(0);"
    "  const float4 to_centre = (float4)(body % 7, body % 5, body % 3, 0) - positions[body];"
    "  positions[body] += 0.01f * to_centre * rsqrt(dot(to_centre, to_centre) + 1.0f); }";

static cl_float4* read_positions(Device device, cl_mem positions) {
  cl_float4* copy = malloc(kPositionBytes);
  CHECK(clEnqueueReadBuffer(device.queue, positions, CL_TRUE, 0, kPositionBytes, copy, 0, NULL,
                            NULL));
  return copy;
}

static char* append_to_log(const char* log, size_t entries, float value) {
  char* longer = malloc((entries + 1) * kLogEntryBytes);
  if (entries > 0) memcpy(longer, log, entries * kLogEntryBytes);
  snprintf(longer + entries * kLogEntryBytes, kLogEntryBytes, "body 1 is at x = %.3f", value);
  return longer;
}

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  cl_kernel advance = create_kernel(build_program(device, kSource), "advance");
  cl_mem positions = create_zeroed_buffer(device, kPositionBytes);
  set_buffer(advance, 0, positions);

  const size_t bodies = kBodies;
  char* log = NULL;
  for (size_t done = 0; done < kSteps; ++done) {
    CHECK(clEnqueueNDRangeKernel(device.queue, advance, 1, NULL, &bodies, NULL, 0, NULL, NULL));
    cl_float4* copy = read_positions(device, positions);
    char* old_log = log;
    log = append_to_log(old_log, done, copy[1].s[0]);
    if (fixed) {
      free(copy);
      free(old_log);
    }
  }
  puts(log + (size_t)(kSteps - 1) * kLogEntryBytes);
  return 0;
}
