// Launches all its walkers as one work-group, which runs on one compute unit. With --fixed, there
// are many groups.
#include "../example.h"

enum { kSteps = 20, kWalkers = 1 << 16, kGroup = 128 };

static const char* const kSource =
    "kernel void walk(global uint* walkers, int count) {"
    "  for (int i = get_global_id(0); i < count; i += get_global_size(0)) {"
    "    uint x = walkers[i];"
    "    for (uint hop = 0; hop < 200 + (x & 1); ++hop) x = (x ^ (x >> 7)) * 2654435761u + 1u;"
    "    walkers[i] = x; } }";

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  const size_t group = kGroup;
  const size_t items = fixed ? kWalkers : kGroup;
  const int count = kWalkers;
  cl_kernel walk = create_kernel(build_program(device, kSource), "walk");
  set_buffer(walk, 0, create_zeroed_buffer(device, kWalkers * sizeof(cl_uint)));
  CHECK(clSetKernelArg(walk, 1, sizeof count, &count));
  launch(device, walk, items, &group);

  const double start_s = finish(device);
  for (int step = 0; step < kSteps; ++step) launch(device, walk, items, &group);
  print_loop_time(device, start_s);
  return 0;
}
