// The first sentences of a report: what ran, where, and how it ended.
#pragma once

#include <string>
#include <vector>

#include "report/summary.hpp"

namespace gpuwhy::report {

std::string headline_of(const Summary& summary);

// The headline's figures. DeviceBusy covers the main loop's steady steps, or else those of all
// loops, unless the device does most of its work outside them. It is absent if nothing was timed.
struct DeviceBusy {
  double share = 0;
  std::string scope;  // such as "in 40 steady steps of 3.1 ms"; empty for the whole run
};
std::optional<DeviceBusy> device_busy_of(const Summary& summary);
std::optional<uint64_t> elapsed_ns_of(const model::Run& run);

// The verdict in words. Faults need no banner, but a failed program and an incomplete result each
// get one even when there are faults.
struct Banner {
  Verdict::Kind kind;
  std::string text;
};
std::vector<Banner> banners_of(const Summary& summary);

// Such as "exited 3" or "was ended by SIGSEGV".
std::string ending_text(const model::Manifest& manifest, bool is_plural = false);

// Cut to a length that suits a sentence or a table.
std::string command_text(const std::vector<std::string>& command);

// Such as "rank 3, pid 4012: model.py".
std::string process_text(const model::Process& process);
// Such as "4 ranks". It is empty unless several processes use a GPU.
std::string gpu_users_text(const model::Run& run);

}  // namespace gpuwhy::report
