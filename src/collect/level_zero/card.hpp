// What a card as a whole has free, from the driver's management interface. gpuwhy does not start
// that, and SYCL does. The caller holds the collector's lock.
#pragma once

#include "collect/level_zero/api.hpp"

namespace gpuwhy::collect::level_zero {

void record_card_state(uint64_t loader, ze_device_handle_t device);

}  // namespace gpuwhy::collect::level_zero
