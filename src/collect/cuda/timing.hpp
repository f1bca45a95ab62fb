// Device times, from CUPTI's activity records.
//
// A record costs from one to ten microseconds, and switching them on and off again costs thirty, so
// fast commands are timed in bursts. CUPTI adds half a microsecond to every launch until it is
// finalized, so where that shows it is attached only now and then: see cupti_budget.hpp.
#pragma once

#include <cstdint>

#include "collect/core/kernel_watch.hpp"
#include "collect/cuda/subscription.hpp"

namespace gpuwhy::collect::cuda {

// Any thread may call it, any number of times.
void start_timing();
// For `gpuwhy attach`. CUPTI is then never finalized, since a thread may be in the driver by a way
// that has no stub.
void start_timing_at_next_command();
void end_timing();
// CUPTI's thread is not in the child.
void forget_timing_after_fork();

struct Timed {
  bool is_timed;
  uint64_t cost_ns;  // of attaching or detaching
};
// Switches records on or off for the commands that the thread is about to make.
Timed time_next_command(uint64_t now_ns, Interest interest, uint32_t commands, CUstream stream);
// From now on, every command is timed while CUPTI is attached.
void keep_timing_on();
// Between these no command is timed, since CUPTI cannot both time a kernel and read its counters.
void suspend_timing();
void resume_timing();

// Takes the records of finished commands out of CUPTI, where they would die with the process.
void collect_timings();
// Call it when the program has waited.
void collect_timings_now_and_then();

void never_detach();
// For a guest that shares the subscription: there is one from now on, if there can be.
void stay_attached();
// CUPTI gives its records to one client. After this, that can be another.
void give_up_timing();
// After that, so that another can subscribe as if it were the first.
void leave_cupti();

}  // namespace gpuwhy::collect::cuda
