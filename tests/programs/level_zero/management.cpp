// The test device's management interface.
#include <level_zero/zes_ddi.h>

#include <array>
#include <cstring>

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

// A driver's own entry to the interface is newer than some distributions' headers.
struct DriverTable {
  std::array<void*, 2> listeners;
  ze_result_t (*list)(uint32_t*, zes_driver_handle_t*);
};
using Start = ze_result_t (*)(uint32_t);
using FindByUuid = ze_result_t (*)(zes_driver_handle_t, ze_device_uuid_t, zes_device_handle_t*,
                                   ze_bool_t*, uint32_t*);

ze_result_t fill_global(ze_api_version_t version, Start* table) asm("zesGetGlobalProcAddrTable");
ze_result_t fill_global(ze_api_version_t /*version*/, Start* table) {
  fake::set(*table, [](auto) {});
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetDriverProcAddrTable(ze_api_version_t /*version*/, zes_driver_dditable_t* table) {
  if (getenv("FAKE_ZE_HAS_ZES_INIT") == nullptr) return ZE_RESULT_SUCCESS;
  fake::set(reinterpret_cast<DriverTable*>(table)->list, [](auto* count, auto* drivers) {
    *count = 1;
    if (drivers != nullptr) fake::give(drivers, &fake::device());
  });
  return ZE_RESULT_SUCCESS;
}

ze_result_t fill_driver(ze_api_version_t version,
                        FindByUuid* table) asm("zesGetDriverExpProcAddrTable");
ze_result_t fill_driver(ze_api_version_t /*version*/, FindByUuid* table) {
  fake::set(*table, [](auto, ze_device_uuid_t uuid, auto* card, auto, auto) {
    fake::give(card, &fake::device());
    return memcmp(&uuid, &fake::kUuid, sizeof uuid) == 0 ? ZE_RESULT_SUCCESS
                                                         : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  });
  return ZE_RESULT_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
