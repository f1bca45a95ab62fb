// A worker with no device.
#pragma once

typedef struct {
  unsigned random;
} Worker;

static inline void open_device(void) {}
static inline void close_device(void) {}
static inline void open_worker(Worker* worker, size_t data_bytes) {}
static inline void close_worker(Worker* worker) {}
static inline void finish(Worker* worker) {}
#define LAUNCH(worker, kernel) compute(1000)
