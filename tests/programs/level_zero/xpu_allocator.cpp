// Does what PyTorch's allocator for Intel's GPUs does, with SYCL beneath it, on the test driver.
// Each block that it reserves holds one tensor.
#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <cstdint>
#include <map>
#include <utility>

namespace c10 {

struct Device {
  int8_t type = 12;
  int8_t index = 0;
};
// NOLINTBEGIN(readability-identifier-naming): PyTorch's
[[gnu::weak]] void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device);
[[gnu::weak]] void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);
// NOLINTEND(readability-identifier-naming)

}  // namespace c10

namespace {

ze_context_handle_t g_context = nullptr;
ze_device_handle_t g_device = nullptr;
std::multimap<int64_t, void*> g_idle;

void* reserve(int64_t bytes) {
  const ze_device_mem_alloc_desc_t how{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void* block = nullptr;
  if (zeMemAllocDevice(g_context, &how, bytes, 512, g_device, &block) != ZE_RESULT_SUCCESS)
    return nullptr;
  if (zeContextMakeMemoryResident(g_context, g_device, block, bytes) == ZE_RESULT_SUCCESS)
    return block;
  zeMemFree(g_context, block);
  return nullptr;
}

}  // namespace

extern "C" void start() {
  uint32_t one = 1;
  ze_driver_handle_t driver = nullptr;
  const ze_context_desc_t how{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  zeInit(0);
  // As SYCL's adapter does, under a loader that has it.
  if (void* manage = dlsym(RTLD_DEFAULT, "zesInit")) reinterpret_cast<int (*)(uint32_t)>(manage)(0);
  zeDriverGet(&one, &driver);
  zeDeviceGet(driver, &one, &g_device);
  zeContextCreate(driver, &how, &g_context);
}

extern "C" void* allocate(int64_t bytes) {
  const auto idle = g_idle.extract(bytes);
  void* block = idle ? idle.mapped() : reserve(bytes);
  if (block == nullptr) {
    for (const auto& [size, spare] : std::exchange(g_idle, {})) zeMemFree(g_context, spare);
    block = reserve(bytes);
  }
  block != nullptr ? c10::reportMemoryUsageToProfiler(block, bytes, 0, 0, {})
                   : c10::reportOutOfMemoryToProfiler(bytes, 0, 0, {});
  return block;
}

extern "C" void release(void* block, int64_t bytes) {
  g_idle.emplace(bytes, block);
  c10::reportMemoryUsageToProfiler(block, -bytes, 0, 0, {});
}
