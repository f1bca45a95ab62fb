// Device times, from CUPTI's activity records.
//
// A record costs from one to ten microseconds, and switching them on and off again costs thirty, so
// fast commands are timed in bursts. Once records have been switched on in a live context, CUPTI
// adds half a microsecond to every launch for good, however they are switched off.
#pragma once

#include <cstdint>

#include "collect/core/kernel_watch.hpp"

namespace gpuwhy::collect::cuda {

void start_timing();
// CUPTI's thread is not in the child.
void forget_timing_after_fork();

// Switches records on or off for the command that the thread is about to make.
bool time_next_command(uint64_t now_ns, Interest interest);
// From now on, every command is timed.
void keep_timing_on();
// Between these no command is timed, since CUPTI cannot both time a kernel and read its counters.
void suspend_timing();
void resume_timing();

// Takes the records of finished commands out of CUPTI, where they would die with the process.
void collect_timings();
// Call it when the program has waited.
void collect_timings_now_and_then();
// CUPTI gives its records to one client. After this, that can be another.
void give_up_timing();

}  // namespace gpuwhy::collect::cuda
