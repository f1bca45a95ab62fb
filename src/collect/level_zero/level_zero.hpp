// What the rest of the collector knows of Level Zero.
#pragma once

#include "format/records.hpp"

namespace gpuwhy::collect::level_zero {

// A tracer can be made once the loader has started, so the functions that start it are stood in
// for.
bool is_start_entry(const char* name);
void* find_start_entry(void* library, const char* name);

// Waits for the commands that have been submitted so far, for as long as any of them ends.
void await_all_queues();

// The device that PyTorch gives that index, as learnt from a block there, which may be null. None
// if Level Zero is not being traced.
format::Handle device_of_tensor(int8_t index, const void* block);
// Records how much of its memory is free, if the driver says.
void record_card(format::Handle device);

// A child cannot use its parent's driver, and another thread may have held the lock.
void stop_after_fork();

}  // namespace gpuwhy::collect::level_zero
