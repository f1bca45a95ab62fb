// The test device's management interface.
#include <level_zero/zes_ddi.h>

#include "tables.hpp"

// NOLINTBEGIN(readability-identifier-naming)
ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t /*version*/, zes_device_dditable_t* table) {
  fake::set(table->pfnEnumMemoryModules, [](auto, auto* count, auto* modules) {
    *count = 1;
    if (modules != nullptr) fake::give(modules, &fake::device());
  });
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetMemoryProcAddrTable(ze_api_version_t /*version*/, zes_memory_dditable_t* table) {
  fake::set(table->pfnGetProperties,
            [](auto, auto* about) { about->location = ZES_MEM_LOC_DEVICE; });
  fake::set(table->pfnGetState, [](auto, auto* state) {
    state->size = fake::kMemoryBytes;
    state->free = fake::kMemoryBytes - fake::device().used_bytes;
  });
  return ZE_RESULT_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
