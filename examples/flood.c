// A flood model whose target region silently runs on the CPU when it is built with -fopenmp alone:
// an offload-fallback. gpuwhy gives the flags that put it on this machine's GPU.
//
//   gcc -g -O2 -fopenmp -foffload=disable flood.c -o flood && gpuwhy ./flood
#include <stdio.h>

enum { kCells = 1 << 20, kSteps = 100 };

static double depth[kCells];
static double next[kCells];

static void spread(const double* from, double* to) {
#pragma omp target teams distribute parallel for map(to : from[:kCells]) map(tofrom : to[:kCells])
  for (int i = 1; i < kCells - 1; ++i) to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4;
}

int main(void) {
  for (int i = 1; i < kCells / 2; ++i) depth[i] = 10;
  for (int step = 0; step < kSteps; step += 2) {
    spread(depth, next);
    spread(next, depth);
  }
  printf("depth below the dam: %.3f m\n", depth[kCells / 2 + 4]);
  return 0;
}
