// Launches a kernel for each particle. With --fixed, one launch moves them all.
#include "../example.h"

enum { kSteps = 100, kParticles = 1000 };

static const char* const kSource =
    "kernel void move(global float* x, int first) { x[first + get_global_id(0)] += 0.5f; }";

static void move_particles(Device device, cl_kernel move, int first, size_t count) {
  CHECK(clSetKernelArg(move, 1, sizeof first, &first));
  launch(device, move, count, NULL);
}

int main(int argc, char** argv) {
  const int fixed = has_argument(argc, argv, "--fixed");
  const Device device = open_device();
  const int batch = fixed ? kParticles : 1;
  cl_kernel move = create_kernel(build_program(device, kSource), "move");
  set_buffer(move, 0, create_zeroed_buffer(device, kParticles * sizeof(cl_float)));
  move_particles(device, move, 0, batch);

  const double start_s = finish(device);
  for (int step = 0; step < kSteps; ++step) {
    for (int first = 0; first < kParticles; first += batch)
      move_particles(device, move, first, batch);
    CHECK(clFinish(device.queue));
  }
  print_loop_time(device, start_s);
  return 0;
}
