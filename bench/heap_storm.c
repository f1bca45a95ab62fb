// Allocates and frees blocks of `size` bytes, 64 at a time, on one thread or with --two on two.
#include <pthread.h>

#include "rounds.h"

enum { kBatch = 64 };

static int g_two;
static long g_pairs;
static long g_bytes;

static void* churn(void* unused) {
  void* blocks[kBatch];
  for (long pairs = 0; pairs < g_pairs; pairs += kBatch) {
    for (int i = 0; i < kBatch; ++i) blocks[i] = malloc((size_t)g_bytes);
    for (int i = 0; i < kBatch; ++i) free(blocks[i]);
  }
  return unused;
}

static void run_round(long pairs, long bytes) {
  g_pairs = g_two ? pairs / 2 : pairs;
  g_bytes = bytes;
  pthread_t other;
  const int has_other = g_two && pthread_create(&other, NULL, churn, NULL) == 0;
  if (g_two && !has_other) exit(1);
  churn(NULL);
  if (has_other) pthread_join(other, NULL);
}

int main(int argc, char** argv) {
  g_two = argc > 1 && strcmp(argv[1], "--two") == 0;
  return serve_rounds(argc, argv, CLOCK_PROCESS_CPUTIME_ID, run_round);
}
