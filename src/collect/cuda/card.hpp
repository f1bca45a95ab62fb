// What the driver and NVML say of a whole card.
#pragma once

#include "collect/cuda/calls.hpp"
#include "collect/cuda/cuda.hpp"

namespace gpuwhy::collect::cuda {

// Defines the device in the recording, if this is the first that is heard of it.
Handle device_handle(CUdevice device);
// That of the thread's context, or none.
Handle current_device();
// None while the process has had only one context.
Handle device_of_command(CUstream stream);
Handle device_of_block(CUdeviceptr address);

// Call it before each allocation. It notes what the card held before the first.
void record_card_at_start();

// The pools that the program has made, beside each device's own.
void add_pool(CUmemoryPool pool, CUdevice device);
void remove_pool(CUmemoryPool pool);

// They are defined again at their next use.
void forget_cards();

}  // namespace gpuwhy::collect::cuda
