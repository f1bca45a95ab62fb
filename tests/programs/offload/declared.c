// Data that is on the device without being mapped. With -DSHARED, all data is.
#include <stdio.h>

// clang-format off
#ifdef SHARED
#pragma omp requires unified_shared_memory
#endif

enum { kCount = 1 << 12 };

double g_table[kCount];
double g_linked[kCount];
double g_plain[kCount];
#ifndef SHARED
#pragma omp declare target(g_table)
#pragma omp declare target link(g_linked)
#endif

int main(void) {
  for (int step = 0; step < 5; ++step) {
#pragma omp target map(tofrom : g_table[:kCount], g_plain[:kCount / 2])
    g_table[1] += g_plain[1] += 1;
  }
#pragma omp target map(always, to : g_table[:kCount / 4])
  g_table[2] += 1;
#pragma omp target enter data map(to : g_linked[:kCount])
#pragma omp target update from(g_table[:kCount / 8])
  printf("%.0f\n", g_plain[1]);
}
// clang-format on
