// The driver and CUPTI, found at run time.
#pragma once

#include <cupti.h>

#include <atomic>

#include "collect/core/entry.hpp"

namespace gpuwhy::collect::cuda {

// Like Entry, but looks only in the driver, so as not to find a tool that hooks its functions.
void* driver_symbol(const char* name);

template <class Function>
class DriverEntry {
 public:
  explicit constexpr DriverEntry(const char* name) : name_(name) {}

  CUresult operator()(auto... arguments) {
    Function* found = function_.load(std::memory_order_relaxed);
    if (found == nullptr) function_ = found = reinterpret_cast<Function*>(driver_symbol(name_));
    return found != nullptr ? found(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

// The newest major version of CUDA that the driver and every card support; 0 if no driver is
// loaded.
int newest_major_version();
bool has_cupti();
// Uses the program's own CUPTI, or else loads one. False if there is none.
bool load_cupti();

// Looks for JAX's plugin among the loaded libraries. It takes the loader's lock.
void look_for_xla();
bool has_xla();

#define GPUWHY_TEXT_OF(name) #name
// `driver_cuMemGetInfo` for cuMemGetInfo, in the version that cuda.h maps that name to.
#define GPUWHY_DRIVER(name) \
  constinit DriverEntry<decltype(::name)> driver_##name(GPUWHY_TEXT_OF(name))
#define GPUWHY_CUPTI(name) \
  constinit Entry<CUPTI_ERROR_NOT_INITIALIZED, decltype(::name)> real_##name(#name)

}  // namespace gpuwhy::collect::cuda
