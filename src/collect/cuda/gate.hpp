// Keeps the program's other threads out of the driver while counters are read.
//
// CUPTI's profiler waits, with no limit, for all the work on the device. That is safe only if the
// device has been seen to be idle and no other thread can give it more. Even recording an event can
// block, on a lock that another thread's cuMemFree holds while it waits for a kernel.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpuwhy::collect::cuda {

// Whether a function of the driver may give the device work, or wait with a lock held.
bool is_gated(std::string_view function);

// Around each call of such a function. Gives the time for which the thread was kept waiting.
uint64_t enter_gate();
void leave_gate();

// One thread at a time may close it, from within a gated call, and must open it again.
void close_gate();
void open_gate();
// For that thread: whether the calls that others had begun have ended, and none has got in since.
bool is_alone_in_driver();

}  // namespace gpuwhy::collect::cuda
