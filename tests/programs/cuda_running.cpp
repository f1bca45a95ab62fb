// Runs on the stand-in for the CUDA driver until its input ends. It keeps the driver's functions in
// variables, as CUDA's runtime does.
#include <cuda.h>
#include <dlfcn.h>
#include <poll.h>
#include <sys/prctl.h>

#include <cstdio>

#include "fake_cuda/fake.hpp"

namespace {

decltype(cuLaunchKernel)* volatile g_launch;
decltype(cuMemAlloc)* volatile g_allocate;

}  // namespace

int main() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  g_launch = reinterpret_cast<decltype(cuLaunchKernel)*>(dlsym(RTLD_DEFAULT, "cuLaunchKernel"));
  g_allocate = reinterpret_cast<decltype(cuMemAlloc)*>(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
  CUcontext context = nullptr;
  CUfunction kernel = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuModuleGetFunction(&kernel, nullptr, "step");
  puts("ready");
  fflush(stdout);
  for (pollfd input{0, POLLIN, 0}; poll(&input, 1, 2) == 0;) {
    CUdeviceptr block = 0;
    void* argument = &block;
    g_allocate(&block, 100'000);  // @running-cuda
    g_launch(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, &argument, nullptr);
    cuCtxSynchronize();
  }
  puts("done");
}
