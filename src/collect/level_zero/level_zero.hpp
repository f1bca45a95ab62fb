// What the rest of the collector knows of Level Zero.
#pragma once

namespace gpuwhy::collect::level_zero {

// A tracer can be made once the loader has started, so the functions that start it are stood in
// for.
bool is_start_entry(const char* name);
void* find_start_entry(void* library, const char* name);

// Waits for the commands that have been submitted so far, for as long as any of them ends.
void await_all_queues();

// A child cannot use its parent's driver, and another thread may have held the lock.
void stop_after_fork();

}  // namespace gpuwhy::collect::level_zero
