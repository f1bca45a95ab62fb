// What the rest of the collector knows of Level Zero.
#pragma once

#include <cstdint>

namespace gpuwhy::collect::level_zero {

// A tracer can be made once the loader has started, so the functions that start it are stood in
// for.
bool is_start_entry(const char* name);
void* find_start_entry(void* library, const char* name);

// Polls every queue, and gives how many watched commands have not ended.
uint64_t count_awaited_commands();

// A child cannot use its parent's driver, and another thread may have held the lock.
void stop_after_fork();

}  // namespace gpuwhy::collect::level_zero
