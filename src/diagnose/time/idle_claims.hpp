// Divides a device's idle time in the steady steps among the three hints that would save it, so
// that no time is claimed twice. blocking-sync claims first, since the host's short tasks cost
// nothing once it runs ahead. Launch overhead is a single cause: it goes to tiny-kernels, or to
// device-idle if a framework takes a large part of it.
#pragma once

#include "diagnose/host/host_time.hpp"

namespace gpuwhy::diagnose {

struct IdleClaims {
  std::vector<model::WaitSite> waits;  // the costliest first; none if they are not worth a hint
  double waits_ns = 0;
  std::string waiting_library;  // such as "silx's convolve", if the first wait is inside a library

  std::vector<model::CommandSite> tiny_sites;  // the most launches first; none if not worth a hint
  double between_launches_ns = 0;
  double inside_launches_ns = 0;

  // The moments of the steady steps, each with the idle time that is left for device-idle to claim.
  std::vector<Moment> moments;
};

// A hint about an idle device needs at least this share of a loop's time.
inline constexpr double kLeastIdleShare = 0.2;

IdleClaims claims_on(const model::Process& process, const model::Run& run);

}  // namespace gpuwhy::diagnose
