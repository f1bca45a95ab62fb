// usage: victim LAUNCHES TALLY
// Launches empty kernels while another thread allocates. The file TALLY holds how many launches
// have returned, however the process ends.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "example.h"

static void* allocate(void* count) {
  for (long i = 0; i < *(long*)count; ++i) free(malloc(1 << 16));
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  long launches = atol(argv[1]);
  atomic_long* tally =
      mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[2], O_RDWR), 0);
  if (tally == MAP_FAILED) return 2;
  const Device device = open_device();
  cl_kernel kernel = create_kernel(build_program(device, "kernel void empty() {}"), "empty");
  pthread_t thread;
  pthread_create(&thread, NULL, allocate, &launches);
  while (*tally < launches) {
    CHECK(clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &kOneItem, NULL, 0, NULL, NULL));
    if (++*tally % 1000 == 0) CHECK(clFinish(device.queue));
  }
  CHECK(clFinish(device.queue));
  pthread_join(thread, NULL);
  puts("done");
  return 0;
}
