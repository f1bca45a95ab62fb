// Walks the calling thread's stack, at a few nanoseconds a frame once its call sites have been seen:
// cheap enough to give every launch its own stack. It needs no frame pointers.
//
// libunwind would do this at several times the cost, but it keeps a pipe open to test addresses and
// goes on using those descriptors after a program has closed and reused them. It also takes the
// dynamic linker's lock, which is unsafe after fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace gpuwhy::collect {

// Stores return addresses, innermost first, and returns how many. Addresses from `skip_start` up
// to `skip_end` are left out.
size_t unwind(std::span<uint64_t> addresses, uint64_t skip_start, uint64_t skip_end);

// Call it when code has been unloaded, since other code may take its addresses.
void forget_frame_rules();

}  // namespace gpuwhy::collect
