// What the kernel tells of another thread of this process.
#pragma once

#include <ctime>
#include <optional>

#include "collect/core/arch.hpp"
#include "format/profile_records.hpp"

namespace gpuwhy::collect::host {

clockid_t cpu_clock_of(uint32_t tid);
// 0 for a thread that has ended.
uint64_t cpu_ns_of(uint32_t tid);
// For how long it has been ready to run and had no core, apart from a wait that is going on now.
uint64_t core_wait_ns_of(uint32_t tid);

struct Blockage {
  format::ThreadActivity activity;
  std::optional<arch::Registers> registers;  // with no frame pointer
};
// Nothing if it runs, or is ready to.
std::optional<Blockage> blockage_of(uint32_t tid);

}  // namespace gpuwhy::collect::host
