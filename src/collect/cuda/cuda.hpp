// What the rest of the collector sees of CUDA. A build with no CUDA toolkit has this much too.
#pragma once

namespace gpuwhy::collect::cuda {

// Begins tracing, or records why it cannot. Any thread may call it, any number of times.
void start();
// A forked child cannot use its parent's CUDA.
void stop_after_fork();

// For a region that the program profiles: at its start, and before its summary.
void time_next_commands();
void wait_for_times();

// Whether the driver has been told to load the collector, and not another profiler.
bool is_injected();
void note_other_injection();

// The functions of CUPTI that another profiler in the process must reach through the collector.
bool is_shared_entry(const char* name);
void* find_shared_entry(void* library, const char* name);

}  // namespace gpuwhy::collect::cuda
