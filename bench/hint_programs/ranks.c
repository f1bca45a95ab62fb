// Two ranks that lose time to each other. Each mode follows its hint's advice with --fixed.
// usage: mpirun -np 2 ranks host-work|launches|exchange [--fixed]
#include <mpi.h>

#include "example.h"

enum { kShares = 8, kWords = 1 << 22 };

static const char kSource[] =
    "kernel void stir(global uint* a) {"
    "  uint x = a[get_global_id(0)];"
    "  for (int i = 0; i < 100; ++i) x = (x ^ (x >> 7)) * 69069u + 1u;"
    "  a[get_global_id(0)] = x;"
    "}";
static unsigned g_words[kWords];

__attribute__((noinline)) static void prepare(void) {
  for (int i = 1; i < kWords / 8; ++i) g_words[i] = g_words[i - 1] * 69069U + 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int is_fixed = has_argument(argc, argv, "--fixed");
  const int shares = is_fixed ? kShares / 2 : rank == 0 ? kShares - 1 : 1;
  const int preparations = has_argument(argc, argv, "host-work") ? shares : 0;
  const int launches = has_argument(argc, argv, "launches") ? shares : 1;
  const int exchanged = has_argument(argc, argv, "exchange") && !is_fixed ? kWords : 1;
  const Device device = open_device();
  cl_kernel stir = create_kernel(build_program(device, kSource), "stir");
  const size_t items = 1 << 14;
  set_buffer(stir, 0, create_zeroed_buffer(device, items * sizeof(cl_uint)));
  double start = 0;
  for (int step = 0; step <= 100; ++step) {
    for (int i = 0; i < preparations; ++i) prepare();
    for (int i = 0; i < launches; ++i) launch(device, stir, items, NULL);
    finish(device);
    MPI_Allreduce(MPI_IN_PLACE, g_words, exchanged, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    if (step == 0) start = finish(device);
  }
  if (rank == 0) print_loop_time(device, start);
  MPI_Finalize();
}
