// Slow target regions, each of which follows its hint's advice with --fixed.
// usage: openmp one-team|maps [--fixed]
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { kCells = 1 << 22 };
static float g_field[kCells];

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void in_one_team(float* field) {
#pragma omp target parallel for map(field[:kCells])
  for (int i = 0; i < kCells; ++i) field[i] = 0.9F * field[i] + 0.1F;
}

static void in_many_teams(float* field) {
#pragma omp target teams distribute parallel for map(field[:kCells])
  for (int i = 0; i < kCells; ++i) field[i] = 0.9F * field[i] + 0.1F;
}

static void repeat(int steps, void (*step)(float*)) {
  for (int i = 0; i < steps; ++i) step(g_field);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int is_fixed = argc > 2;
  const int is_of_maps = strcmp(argv[1], "maps") == 0;
  in_many_teams(g_field);
  const double start = seconds();
  if (is_of_maps && !is_fixed) {
    repeat(150, in_many_teams);
  } else {
#pragma omp target data map(g_field)
    repeat(is_of_maps ? 150 : 10, is_fixed ? in_many_teams : in_one_team);
  }
  printf("the loop took %.4f s\n", seconds() - start);
}
