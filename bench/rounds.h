// The programs that bench/turns.py drives. Their last two arguments name the files of requests and
// of answers. A request is a count and a size; its answer is the microseconds that each of so many
// took, and the process's peak RSS in bytes.
#pragma once

#include <time.h>

#include "own_memory.h"

static inline double clock_us(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static inline int serve_rounds(int argc, char** argv, clockid_t clock,
                               void (*run_round)(long count, long size)) {
  FILE* requests = argc > 2 ? fopen(argv[argc - 2], "r") : NULL;
  FILE* answers = requests ? fopen(argv[argc - 1], "w") : NULL;
  if (!answers) {
    fprintf(stderr, "usage: %s [OPTION] REQUESTS ANSWERS\n", argv[0]);
    return 2;
  }
  for (long count, size; fscanf(requests, "%ld %ld", &count, &size) == 2;) {
    const double start_us = clock_us(clock);
    run_round(count, size);
    const double each_us = (clock_us(clock) - start_us) / (double)count;
    fprintf(answers, "%.6f %ld\n", each_us, own_memory_bytes("VmHWM:"));
    fflush(answers);
  }
  return 0;
}
