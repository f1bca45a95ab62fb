// Waits after each short step, though the next needs nothing from the host. With --fixed, it waits
// after every 500.
#include "../example.h"

enum { kSteps = 30000, kWindow = 500 };

static const char* const kSource =
    "kernel void advance(global uint* state) { *state = *state * 69069u + 1u; }";

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  cl_kernel advance = create_kernel(build_program(device, kSource), "advance");
  set_buffer(advance, 0, create_zeroed_buffer(device, sizeof(cl_uint)));
  launch(device, advance, 1, NULL);

  const double start_s = finish(device);
  for (int step = 0; step < kSteps; ++step) {
    launch(device, advance, 1, NULL);
    if (!fixed || step % kWindow == 0) CHECK(clFinish(device.queue));
  }
  print_loop_time(device, start_s);
  return 0;
}
