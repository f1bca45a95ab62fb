// Waits for a camera's frame, filters it, waits for the result, and only then asks for the next
// frame. With --fixed, the device filters while the host waits for the camera.
#include "../example.h"

enum { kFrames = 60, kPixels = 1 << 16 };

static const char* const kSource =
    "kernel void filter(global uint* image) {"
    "  uint pixel = image[get_global_id(0)];"
    "  for (int tap = 0; tap < 200; ++tap) pixel = (pixel ^ (pixel >> 7)) * 2654435761u + 1u;"
    "  image[get_global_id(0)] = pixel; }";

static void wait_for_camera(double period_s) {
  const struct timespec period = {0, (long)(1e9 * period_s)};
  nanosleep(&period, NULL);
}

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  cl_kernel filter = create_kernel(build_program(device, kSource), "filter");
  set_buffer(filter, 0, create_zeroed_buffer(device, kPixels * sizeof(cl_uint)));
  // Near a frame's work on any device, with room for a shared one's speed to double or halve.
  double period_s = 0.5;
  for (int trial = 0; trial < 6; ++trial) {
    const double before_s = finish(device);
    launch(device, filter, kPixels, NULL);
    const double share_s = 0.58 * (finish(device) - before_s);
    if (share_s < period_s) period_s = share_s;
  }

  const double start_s = finish(device);
  for (int frame = 0; frame < kFrames; ++frame) {
    launch(device, filter, kPixels, NULL);
    CHECK(fixed ? clFlush(device.queue) : clFinish(device.queue));
    wait_for_camera(period_s);
    CHECK(clFinish(device.queue));
  }
  print_loop_time(device, start_s);
  return 0;
}
