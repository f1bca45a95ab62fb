// What is known of each device, and its clock. The caller holds the collector's lock.
#pragma once

#include "collect/level_zero/api.hpp"

namespace gpuwhy::collect::level_zero {

// Records it, the first time.
void note_device(ze_device_handle_t device);

// Fills in the times of a command that was enqueued then, from its event.
void add_times(ze_device_handle_t device, ze_event_handle_t event, uint64_t enqueue_ns,
               format::Completion& completion);

}  // namespace gpuwhy::collect::level_zero
