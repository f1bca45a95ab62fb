// The device memory routines and a plain region, to be built as a library for drives.py.
#include <stdlib.h>

// omp.h is not where the linter looks.
int omp_get_initial_device(void);
void* omp_target_alloc(size_t bytes, int device);
void omp_target_free(void* block, int device);
#pragma weak omp_target_associate_ptr
int omp_target_associate_ptr(const void* host, const void* block, size_t bytes, size_t offset,
                             int device);
int omp_target_memcpy(void* to, const void* from, size_t bytes, size_t to_offset,
                      size_t from_offset, int to_device, int from_device);

enum { kCount = 1 << 16, kSteps = 20, kArrays = 100 };

static double* ones(size_t count) {
  double* values = malloc(count * sizeof *values);
  for (size_t i = 0; i < count; ++i) values[i] = 1;
  return values;
}

// clang-format off
double serial_by_choice(void) {
  double* x = ones(kCount);
  const int is_large = getenv("LARGE") != NULL;
  for (int step = 0; step < 100 * kSteps; ++step) {
#pragma omp target if (is_large) map(tofrom : x[:kCount])  // @plain-if
    for (int i = 1; i < kCount; ++i) x[i] = x[i - 1] * 0.5 + 0.5;
  }
  return x[1];
}

static double own_blocks(int frees) {
  double* x = ones(kCount);
  for (int array = 0; array < kArrays; ++array) {
    double* block = omp_target_alloc(kCount * sizeof *x, 0);  // @alloc
    omp_target_memcpy(block, x, kCount * sizeof *x, 0, 0, 0, omp_get_initial_device());  // @memcpy
#pragma omp target is_device_ptr(block)
    block[0] += 1;
    omp_target_memcpy(x, block, sizeof *x, 0, 0, omp_get_initial_device(), 0);
    if (frees) omp_target_free(block, 0);
  }
  return x[0];
}
double keeps_blocks(void) { return own_blocks(0); }
double frees_blocks(void) { return own_blocks(1); }
double asks_too_much(void) {
  void* block = omp_target_alloc((size_t)1 << 46, 0);  // @too-much
  if (block == NULL) exit(1);
  return 0;
}


double on_both(void) { return own_blocks(1) + serial_by_choice(); }

double associates(void) {
  double* x = ones(kCount);
  omp_target_associate_ptr(x, omp_target_alloc(kCount * sizeof *x, 0), kCount * sizeof *x, 0, 0);
  for (int step = 0; step < kSteps; ++step) {
#pragma omp target map(tofrom : x[:kCount])
    x[0] = 2;
  }
  return x[0];
}

double copies_to_nowhere(void) {
  return omp_target_memcpy(NULL, ones(kCount), 8, 0, 0, 0, omp_get_initial_device());  // @nowhere
}
// clang-format on
