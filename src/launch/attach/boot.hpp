// The code that is copied into a process to load the collector, and what it is given.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <string_view>

namespace gpuwhy::launch {

// The code knows these by their offsets. Addresses are those in the process.
struct Boot {
  enum State : uint64_t { kWorking, kAnswered, kNoThread };

  uint64_t errno_location = 0;
  uint64_t pthread_create = 0;  // 0 if there is no libpthread. The borrowed thread then loads it
  uint64_t pthread_self = 0;
  uint64_t pthread_detach = 0;
  uint64_t dlopen = 0;
  uint64_t dlsym = 0;
  uint64_t dlerror = 0;  // may be 0
  uint64_t munmap = 0;
  uint64_t dlopen_flags = 0;
  uint64_t library = 0;  // these three are texts
  uint64_t function = 0;
  uint64_t request = 0;
  uint64_t mapped_bytes = 0;  // from this structure on
  State state = kWorking;
  uint64_t may_unmap = 0;  // gpuwhy sets it once it has read the answer
  uint64_t thread = 0;
  timespec nap{0, 2'000'000};
  std::array<char, 512> error{};
};

// A function that takes a Boot. It keeps errno, and leaves the rest to a new thread.
std::string_view boot_code();

}  // namespace gpuwhy::launch
