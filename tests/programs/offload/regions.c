// Target constructs, to be built as a library and called by drives.py, or as a program.
#include <stdio.h>
#include <stdlib.h>

// omp.h is not where the linter looks.
int omp_get_num_devices(void);
int omp_get_initial_device(void);
void omp_set_default_device(int device);

enum { kCount = 1 << 16, kSteps = 20, kArrays = 100 };

static double* ones(size_t count) {
  double* values = malloc(count * sizeof *values);
  for (size_t i = 0; i < count; ++i) values[i] = 1;
  return values;
}

// clang-format off
static void twice(double* x, int n) {
#pragma omp target teams distribute parallel for map(tofrom : x[:n])  // @twice
  for (int i = 0; i < n; ++i) x[i] *= 2;
}

double steps(void) {
  double* x = ones(kCount);
  for (int step = 0; step < kSteps; ++step) twice(x, kCount);
  return x[0];
}

double resident(void) {
  double* x = ones(kCount);
#pragma omp target data map(tofrom : x[:kCount])  // @resident
  {
    for (int step = 0; step < kSteps; ++step) twice(x, kCount);
#pragma omp target update from(x[:8])  // @update
  }
  return x[0];
}

double only_data(void) {
  double* x = ones(kCount);
#pragma omp target enter data map(to : x[:kCount])
  return x[0];
}

double small(void) {
  double* x = ones(kCount);
  const int is_large = getenv("LARGE") != NULL;
#pragma omp target teams distribute parallel for if (target : is_large) map(tofrom : x[:8])  // @if
  for (int i = 0; i < 8; ++i) x[i] += 1;
  return x[0];
}

double on_device(void) {
  double* x = ones(kCount);
#ifdef HOST
  const int device = HOST();
#else
  const int device = atoi(getenv("DEVICE"));
#endif
#pragma omp target device(device) map(tofrom : x[:1])  // @device
  x[0] += 1;
  return x[0];
}

double on_default_device(void) {
  omp_set_default_device(atoi(getenv("DEVICE")));
  return resident();
}

double disables_too_late(void) {
  setenv("OMP_TARGET_OFFLOAD", "disabled", 1);
  return resident();
}

static double fields(int exits) {
  double* all = ones((size_t)kArrays * kCount);
  for (int array = 0; array < kArrays; ++array) {
    double* x = all + (size_t)array * kCount;
#pragma omp target enter data map(to : x[:kCount])  // @enter
    twice(x, kCount);
    if (exits) {
#pragma omp target exit data map(from : x[:kCount])
    }
  }
  return all[0];
}
double leaks(void) { return fields(0); }
double exits(void) { return fields(1); }

enum { kRounds = 100000 };

double one_team(void) {
  double* x = ones(kCount);
#pragma omp target parallel for map(tofrom : x[:1024])  // @one-team
  for (int i = 0; i < 1024; ++i) {
    for (int round = 0; round < kRounds; ++round) x[i] = x[i] * 0.5 + 1;
  }
  return x[0];
}

double many_teams(void) {
  double* x = ones(kCount);
#pragma omp target teams distribute parallel for map(tofrom : x[:1024])
  for (int i = 0; i < 1024; ++i) {
    for (int round = 0; round < kRounds; ++round) x[i] = x[i] * 0.5 + 1;
  }
  return x[0];
}

// More values than fit in registers go from the region to its teams.
double many_values(void) {
  double* x = ones(kCount);
  double a = x[0], b = 2 * a, c = 3 * a, d = 4 * a, e = 5 * a, f = 6 * a, g = 7 * a;
#pragma omp target teams distribute parallel for map(tofrom : x[:1])
  for (int i = 0; i < 1; ++i) x[i] = a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * g)))));
  return x[0];
}

double later(void) {
  double* x = ones(kCount);
#pragma omp target teams distribute parallel for nowait map(tofrom : x[:kCount])  // @nowait
  for (int i = 0; i < kCount; ++i) x[i] += 1;
#pragma omp taskwait
  return x[0];
}

double many_steps(void) {
  double* x = ones(16 * kCount);
  for (int step = 0; step < 10 * kSteps; ++step) twice(x, 16 * kCount);
  return x[0];
}

double many_resident_steps(void) {
  double* x = ones(16 * kCount);
#pragma omp target data map(tofrom : x[:16 * kCount])
  for (int step = 0; step < 10 * kSteps; ++step) twice(x, 16 * kCount);
  return x[0];
}

double many_chunks(void) {
  double* x = ones(200 * kCount);
  for (int pass = 0; pass < 2; ++pass) {
    for (size_t chunk = 0; chunk < 200; ++chunk) twice(&x[chunk * kCount], kCount);
  }
  return x[0];
}

double many_refills(void) {
  double* x = ones(16 * kCount);
  for (int step = 0; step < 10 * kSteps; ++step) {
    for (size_t i = 0; i < 16 * kCount; ++i) x[i] = step + 1;
    twice(x, 16 * kCount);
  }
  return x[0];
}

void strays(void) {
  double* x = ones(kCount);
#pragma omp target teams distribute parallel for map(tofrom : x[:8])
  for (int i = 0; i < 8; ++i) x[i - (1L << 42)] = 1;  // @region-strays
}

void maps_past_the_end(void) {
  double* x = ones(kCount);
#pragma omp target teams distribute parallel for map(to : x[:1L << 25])  // @maps-too-much
  for (int i = 0; i < 8; ++i) x[i] += 1;
}

void extends(void) {
  double* x = ones(kCount);
#pragma omp target enter data map(to : x[:8])  // @maps-a-part
  twice(x, kCount);
}

double g_field[kCount];

void last(void) {
#pragma omp target teams distribute parallel for  // @last
  for (int i = 0; i < kCount; ++i) g_field[i] += 1;
}
// clang-format on

int main(void) { printf("%.0f\n", steps()); }
