// Device times, from CUPTI's activity records.
//
// A record costs from one to ten microseconds, and switching them on and off again costs thirty. So
// the process earns a timed command for every kCreditNs and spends them in bursts: slow commands
// are all timed, and a program that the host limits pays a few percent.
#pragma once

#include <cstdint>

namespace gpuwhy::collect::cuda {

void start_timing();
// CUPTI's thread is not in the child.
void forget_timing_after_fork();

// Switches records on or off for the command that the thread is about to make. A `notable` one is
// timed whatever the rate: a kernel's first launch, a large transfer.
bool time_next_command(uint64_t now_ns, bool notable);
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
