#include "diagnose/support/savings.hpp"

#include <algorithm>

#include "model/count.hpp"

namespace gpuwhy::diagnose {
namespace {

constexpr double kMinSavingNs = 10e6;
constexpr double kMinShareOfWork = 0.1;
constexpr double kMinShareOfRun = 0.01;
// A longer one is a busy machine's scheduler, whose delays only move when the wait goes.
constexpr uint64_t kLongestRoundTripNs = 60'000;

}  // namespace

bool is_worth_saving(const model::Process& process, double saving_ns) {
  if (process.is_slowed_by_counters()) return false;
  const model::Profile& profile = process.profile;
  const auto elapsed_ns = static_cast<double>(profile.split.elapsed_ns());
  const double working_ns =
      profile.working_ns > 0 ? static_cast<double>(profile.working_ns) : elapsed_ns;
  return saving_ns >=
         std::max({kMinSavingNs, kMinShareOfWork * working_ns, kMinShareOfRun * elapsed_ns});
}

// With no waits, a round would take as long as the slower of the host and the device.
double lost_to_waiting_ns(const model::WaitSite& site) {
  const uint64_t host_ns = site.round_ns - std::min(site.round_ns, site.wait_ns);
  return static_cast<double>(
      std::min({site.wait_ns, site.round_ns - std::min(site.round_ns, site.device_ns),
                host_ns + site.rounds * kLongestRoundTripNs}));
}

void set_saving(Finding& finding, double saving_ns) {
  finding.evidence.insert(finding.evidence.begin(),
                          {{"saving_ns", model::to_count(saving_ns)}, {"estimated", true}});
}

uint64_t saving_ns_of(const Finding& finding) {
  const auto saving = std::find_if(finding.evidence.begin(), finding.evidence.end(),
                                   [](const auto& entry) { return entry.first == "saving_ns"; });
  return saving != finding.evidence.end() ? std::get<uint64_t>(saving->second) : 0;
}

const ApiTerms& terms_of(std::string_view api) {
  static constexpr ApiTerms kOpenCl{"a mapped buffer that was created with CL_MEM_ALLOC_HOST_PTR",
                                    "", "work-group", "work-item"};
  static constexpr ApiTerms kCuda{"cudaMallocHost", "a CUDA graph", "block", "thread"};
  static constexpr ApiTerms kLevelZero{"zeMemAllocHost", "a regular command list", "work-group",
                                       "work-item"};
  static constexpr ApiTerms kOpenMp{"a pinned allocator", "", "team", "thread"};
  return api == "cuda"         ? kCuda
         : api == "level-zero" ? kLevelZero
         : api == "openmp"     ? kOpenMp
                               : kOpenCl;
}

}  // namespace gpuwhy::diagnose
