// A worker on the CUDA driver's API. The declarations are here so that no toolkit is needed.
#pragma once

int cuInit(unsigned flags);
int cuModuleGetFunction(void** function, void* module, const char* name);
int cuMemAlloc_v2(void** block, size_t bytes);
int cuMemFree_v2(void* block);
int cuMemcpyHtoD_v2(void* target, const void* source, size_t bytes);
int cuMemcpyDtoH_v2(void* target, void* source, size_t bytes);
int cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes);
int cuCtxSynchronize(void);
int cuLaunchKernel(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, void* stream, void** arguments, void** extra);

typedef struct {
  unsigned random;
  void* kernels[kKernels];
  void* data;
} Worker;

static inline void open_device(void) { CHECK(cuInit(0)); }
static inline void close_device(void) {}

static inline void open_worker(Worker* worker, size_t data_bytes) {
  static const char* const kNames[kKernels] = {"k0", "k1", "k2", "k3", "k4"};
  for (int i = 0; i < kKernels; ++i) CHECK(cuModuleGetFunction(&worker->kernels[i], 0, kNames[i]));
  CHECK(cuMemAlloc_v2(&worker->data, data_bytes));
}
static inline void close_worker(Worker* worker) { CHECK(cuMemFree_v2(worker->data)); }
static inline void finish(Worker* worker) { CHECK(cuCtxSynchronize()); }

static inline void launch_on(Worker* worker, int kernel, void* block) {
  CHECK(cuLaunchKernel(worker->kernels[kernel], 1, 1, 1, 32, 1, 1, 0, 0, &(void*){&block}, 0));
}
#define LAUNCH(worker, kernel) launch_on(worker, kernel, (worker)->data)

static inline void read_part(Worker* worker, void* block, size_t offset, size_t bytes) {
  CHECK(cuMemcpyDtoH_v2(block, (char*)worker->data + offset, bytes));
}
static inline void upload(Worker* worker, void* target, void* block, size_t bytes) {
  CHECK(cuMemcpyHtoD_v2(target, block, bytes));
}
