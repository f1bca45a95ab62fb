// Stands in for Intel's libomptarget, which has LLVM's entry points and Level Zero beneath them.
#include <level_zero/ze_api.h>
#include <string.h>

static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_command_list_handle_t list;
static ze_kernel_handle_t kernel;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
void __tgt_register_lib(void) {
  static const char kCode[] = "step 30000";
  uint32_t one = 1;
  ze_driver_handle_t driver;
  ze_module_handle_t module;
  zeInit(0);
  zeDriverGet(&one, &driver);
  zeDeviceGet(driver, &one, &device);
  zeContextCreate(driver, &(ze_context_desc_t){0}, &context);
  zeCommandListCreateImmediate(
      context, device, &(ze_command_queue_desc_t){.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS},
      &list);
  zeModuleCreate(
      context, device,
      &(ze_module_desc_t){.inputSize = strlen(kCode), .pInputModule = (const uint8_t*)kCode},
      &module, NULL);
  zeKernelCreate(module, &(ze_kernel_desc_t){.pKernelName = "step"}, &kernel);
}

void __tgt_unregister_lib(void) {}
int __tgt_get_num_devices(void) { return 1; }
int omp_get_num_devices(void) { return 1; }

int __tgt_target_kernel(void) {
  return (int)zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0,
                                              NULL);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

void* omp_target_alloc(size_t bytes) {
  void* block = NULL;
  zeMemAllocDevice(context, &(ze_device_mem_alloc_desc_t){0}, bytes, 64, device, &block);
  return block;
}

void omp_target_free(void* block) { zeMemFree(context, block); }

int omp_target_memcpy(void* to, const void* from, size_t bytes) {
  return (int)zeCommandListAppendMemoryCopy(list, to, from, bytes, NULL, 0, NULL);
}
