// empty-profile, where the cause is a pause: all that the program launched was left out.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/support/process_tree.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose {

std::vector<Finding> find_never_resumed(const model::Run& run) {
  uint64_t launches = 0;
  uint64_t while_paused = 0;
  bool was_collecting = run.processes.empty();
  for (const model::Process& process : run.processes) {
    launches += process.launches();
    while_paused += process.profile.launches_while_paused;
    was_collecting |= process.profile.was_collecting;
  }
  const bool is_running =
      std::any_of(run.results.begin(), run.results.end(),
                  [](const auto& r) { return !r.manifest.elapsed_ns; }) &&
      std::any_of(run.processes.begin(), run.processes.end(),
                  [](const auto& p) { return p.ending == model::Ending::kRunning; });
  if (while_paused < launches || (launches == 0 && was_collecting) || is_running) return {};

  const auto delay_ns = run.results.front().manifest.delay_ns;
  const std::string missed = launches > 0
                                 ? fmt::format("The program launched {} while it was paused.",
                                               count_text(launches, "kernel"))
                                 : "The program launched no kernel meanwhile.";
  return {{.cause = "never-resumed",
           .title = was_collecting ? "Collection was paused whenever a kernel was launched"
                                   : "Collection started paused, and was never resumed",
           .detail = delay_ns && !was_collecting
                         ? fmt::format("The run ended before the delay of {}. {}",
                                       time_text(*delay_ns), missed)
                         : missed,
           .fix = delay_ns ? "Change --delay and --duration to cover the work, or leave them out."
                  : was_collecting ? "Resume before the launches and pause after them. A process "
                                     "that starts earlier than the "
                                     "resume needs one of its own."
                                   : "Check that the program reaches __itt_resume() or "
                                     "cudaProfilerStart(), and was not built with "
                                     "INTEL_NO_ITTNOTIFY_API. Or run gpuwhy resume while it runs, "
                                     "or leave out --start-paused.",
           .tree = process_tree(run),
           .evidence = {{"launches_while_paused", while_paused},
                        {"processes_traced", uint64_t{run.processes.size()}}}}};
}

}  // namespace gpuwhy::diagnose
