#include "diagnose/support/leaks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "diagnose/support/merge.hpp"
#include "diagnose/support/units.hpp"
#include "model/count.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Holding;
using model::kMinStackShare;

double peak_of(const Holdings& holdings) {
  double peak = 0;
  for (const Holding* holding : holdings) peak += static_cast<double>(holding->peak);
  return peak;
}

std::optional<Leak> leak_in(const model::Process& process, const Holdings& holdings,
                            const LeakSearch& search) {
  auto growth = find_growth(process, holdings);
  if (!growth) return std::nullopt;
  const Holding* largest =
      *std::max_element(holdings.begin(), holdings.end(), [](auto* a, auto* b) {
        return std::pair(!a->is_remainder, a->peak) < std::pair(!b->is_remainder, b->peak);
      });
  Leak leak{&process, largest, search.cause_of(*largest), std::move(*growth)};
  if (search.refine_cause) search.refine_cause(leak);
  return leak;
}

// One caller's blocks can replace another's in a cache, so that its stack grows and the site does
// not.
bool site_grows_too(const Curve& site, const Growth& growth) {
  return site[growth.top_epoch].high - site[growth.first_epoch].last >= growth.gained / 2;
}

// That sets it apart from another leak through the same wrapper. A curve of handles bends only by
// the pace of one thread among several.
bool has_growing_blocks(const Leak& leak) {
  return leak.growth.quadratic && leak.holding->is_memory();
}

// The calls of a stack, from the innermost to the last of the user's own.
std::string path_of(const model::Stack& stack) {
  std::string path;
  size_t users_end = 0;
  for (const model::Frame* frame : stack.frames) {
    const bool is_users = frame->owner == model::CodeOwner::kUser;
    path += is_users ? fmt::format("{}:{}\n", frame->file, frame->line)
                     : fmt::format("{}+{}\n", frame->module, frame->offset);
    if (is_users) users_end = path.size();
  }
  return users_end > 0 ? path.substr(0, users_end) : path;
}

// Stacks through the same lines are one path. So are a worker's and the longer one of a main thread
// that does the same work: apart, each is a small sample, and may rise by chance.
std::vector<Holdings> paths_to(const Holdings& site, const model::StackTable& stacks) {
  std::multimap<std::string, const Holding*> sorted;
  for (const Holding* holding : site) {
    if (!holding->is_remainder) sorted.emplace(path_of(stacks[holding->stack]), holding);
  }
  std::vector<Holdings> paths;
  std::string_view root;
  for (const auto& [path, holding] : sorted) {
    if (root.empty() || !path.starts_with(root)) {
      root = path;
      paths.emplace_back();
    }
    paths.back().push_back(holding);
  }
  return paths;
}

// A site such as a wrapper around malloc serves many callers, so each path is judged by itself. A
// leak can also be spread thinly over many stacks, as by recursion, so the site is judged whole
// too.
std::vector<Leak> leaks_at_site(const model::Process& process, const Holdings& site,
                                const model::StackTable& stacks, const LeakSearch& search) {
  const auto whole = leak_in(process, site, search);
  std::map<std::pair<std::string, bool>, Holdings> growing;
  if (site.size() > 1) {
    const std::vector<Holdings> paths = paths_to(site, stacks);
    const Curve site_curve(process, site);
    const double least = kMinStackShare * std::max(peak_of(site), search.least_amount);
    for (const Holdings& path : paths) {
      if (peak_of(path) < std::min(least, search.least_amount)) continue;
      const auto leak = leak_in(process, path, search);
      if (leak && site_grows_too(site_curve, leak->growth)) {
        Holdings& alike = growing[{leak->cause, has_growing_blocks(*leak)}];
        alike.insert(alike.end(), path.begin(), path.end());
      }
    }
  }
  std::vector<Leak> leaks;
  for (const auto& [kind, holdings] : growing) {
    if (auto leak = leak_in(process, holdings, search)) leaks.push_back(std::move(*leak));
  }
  constexpr double kMostOfIt = 0.85;
  const bool parts_fall_short =
      leaks.empty() ||
      (whole && leaks.size() == 1 && leaks[0].growth.gained < kMostOfIt * whole->growth.gained);
  return whole && parts_fall_short ? std::vector{*whole} : leaks;
}

double commands_during(const Leak& leak) {
  const auto& epochs = leak.process->history.epochs();
  return static_cast<double>(epochs[leak.growth.top_epoch].commands -
                             epochs[leak.growth.first_epoch].commands);
}

// Results that are all still there when most of their commands have finished were not kept for
// those commands. Data for the device may be, until one wait for them all.
bool outlasts_its_commands(const Leak& leak) {
  constexpr double kMostInBatch = 99;  // which is enqueued at once, and used after one wait
  const Holding& holding = *leak.holding;
  const bool are_results = !holding.is_on_host() || leak.cause == "readback";
  if (holding.in_driver || !holding.is_memory() || !are_results ||
      leak.growth.count <= kMostInBatch)
    return false;
  const auto& epochs = leak.process->history.epochs();
  const size_t top = leak.growth.top_epoch;
  const Curve curve(*leak.process, {&holding});
  double finished = 0;
  for (size_t epoch = top + 1, last = curve.held_until(top, curve[top].high); epoch <= last;
       ++epoch) {
    finished -= static_cast<double>(epochs[epoch].pending_change);
  }
  return finished >= leak.growth.pending_gained / 2;
}

// What is kept for each pending command, and released when the queue drains, is the backlog's.
bool waits_for_the_queue(const Leak& leak) {
  constexpr double kFewCommands = 8;
  // A loop that waits in each iteration has a smaller share of its commands pending.
  constexpr double kPendingShare = 0.25;
  const Growth& growth = leak.growth;
  return growth.released &&
         growth.pending_gained >= std::max({kFewCommands, kPendingShare * commands_during(leak),
                                            std::min(growth.count, growth.iterations) / 2}) &&
         !outlasts_its_commands(leak);
}

uint64_t whole(double number) { return model::to_count(std::round(number)); }

std::string iteration_name(const Growth& growth) {
  return growth.has_loop() ? "iteration" : "allocation";
}

}  // namespace

void Leak::absorb(const Leak& other) {
  growth.amount += other.growth.amount;
  growth.count += other.growth.count;
  growth.per_iteration += other.growth.per_iteration;
  growth.acceleration += other.growth.acceleration;
  growth.estimated |= other.growth.estimated;
}

std::vector<Finding> find_leaks(const model::Run& run, const LeakSearch& search) {
  Merger<Leak> merger;
  for (const model::Process& process : run.processes) {
    std::map<std::string, Holdings> sites;
    for (const Holding& holding : process.history.holdings()) {
      if (search.cause_of(holding).empty()) continue;
      const model::Stack& stack = run.stacks[holding.stack];
      if (stack.in_import) continue;  // a module is loaded once
      const bool on_host = holding.kind == model::ObjectKind::kNone;
      const std::string owner = holding.in_driver    ? "a runtime"
                                : on_host            ? stack.owner()
                                : holding.is_reserve ? "a pool"
                                                     : "";
      sites[fmt::format("{} {} {}", stack.site_key(), static_cast<int>(holding.kind), owner)]
          .push_back(&holding);
    }
    for (const auto& [key, site] : sites) {
      if (peak_of(site) < search.least_amount) continue;
      for (Leak& leak : leaks_at_site(process, site, run.stacks, search)) {
        if (waits_for_the_queue(leak) || !search.matters(leak)) continue;
        const std::string merged_key =
            fmt::format("{} {} {}", key, leak.cause, has_growing_blocks(leak));
        merger.add(merged_key, std::move(leak));
      }
    }
  }
  return merger.findings(search.describe);
}

// A loop that waits now and then has a few commands pending too, whatever it leaks.
bool backlog_explains(const Leak& leak, double driver_bytes) {
  constexpr double kLeastShare = 1.0 / 16;
  constexpr double kMostBytesPerCommand = 16e3;  // ten times what any known driver takes
  const double pending = leak.growth.pending_gained;
  return pending >= kLeastShare * leak.growth.iterations &&
         (pending >= kLeastShare * commands_during(leak) ||
          pending * kMostBytesPerCommand >= driver_bytes);
}

bool has_enough_blocks(const Leak& leak) {
  constexpr double kMinBlocks = 8;
  constexpr double kMinLargeBlocks = 5;
  const Growth& growth = leak.growth;
  const bool are_large_and_lost =
      growth.amount >= kMinBytesInFewSteps && !growth.released && leak.cause != "pool";
  return growth.count >= (are_large_and_lost ? kMinLargeBlocks : kMinBlocks);
}

const model::Frame* api_caller_of(const model::Stack& stack) {
  for (const model::Frame* frame : stack.frames) {
    if (frame->owner != model::CodeOwner::kRuntime) return frame;
  }
  return nullptr;
}

std::string owner_of(const model::Stack& stack, const Holding& holding) {
  if (holding.kind == model::ObjectKind::kNone) return stack.owner();
  const model::Frame* caller = api_caller_of(stack);
  return caller != nullptr ? model::file_name_of(caller->module) : "";
}

void add_forecast(const Growth& growth, double room_bytes, const std::string& room_name,
                  Finding& finding) {
  const double iterations = iterations_to_use(growth, room_bytes);
  finding.detail +=
      fmt::format(" At that rate the {} left {} would run out in {}, after {}.",
                  size_text(room_bytes), room_name, time_text(iterations * growth.iteration_ns),
                  count_text(iterations, "more " + iteration_name(growth)));
  finding.evidence.emplace_back("iterations_until_exhausted", whole(iterations));
  finding.evidence.emplace_back("ns_until_exhausted", whole(iterations * growth.iteration_ns));
}

Finding describe_growth(const Leak& leak, const std::string& plot_label) {
  const Growth& growth = leak.growth;
  Finding finding{.cause = leak.cause, .stack = leak.holding->stack};
  finding.plots = {plot_of(plot_label, growth.points)};
  if (!leak.holding->is_memory()) finding.plots[0].unit = "count";
  finding.evidence = {{"growth", std::string(growth.quadratic ? "quadratic" : "linear")},
                      {"iteration", std::string(!growth.range.empty()           ? "range"
                                                : growth.commands_per_iteration ? "command-period"
                                                                                : "allocation")},
                      {"iterations", whole(growth.iterations)},
                      {"released_at_end", growth.released}};
  if (!growth.range.empty()) finding.evidence.emplace_back("range", growth.range);
  if (growth.commands_per_iteration) {
    finding.evidence.emplace_back("commands_per_iteration",
                                  std::round(*growth.commands_per_iteration * 100) / 100);
  }
  return finding;
}

std::string what_an_iteration_is(const Growth& growth) {
  if (!growth.range.empty()) return fmt::format(" (an iteration is one \"{}\")", growth.range);
  if (!growth.commands_per_iteration) return "";
  return fmt::format(" (an iteration is {})",
                     count_text(*growth.commands_per_iteration, "device command"));
}

Finding describe_memory_leak(const Leak& leak, std::optional<double> room_bytes,
                             const std::string& room_name) {
  const Growth& growth = leak.growth;
  Finding finding = describe_growth(leak, "held by this line");
  finding.plots.push_back(leak.holding->is_on_host() ? plot_host_memory(*leak.process)
                                                     : plot_device_memory(*leak.process));
  finding.evidence.emplace_back("bytes_per_iteration", whole(growth.per_iteration));
  finding.evidence.emplace_back("leaked_bytes", whole(growth.amount));
  finding.evidence.emplace_back("blocks", whole(growth.count));
  finding.evidence.emplace_back("estimated", growth.estimated);

  const std::string rate = fmt::format("{}{} an {}", growth.estimated ? "about " : "",
                                       size_text(growth.per_iteration), iteration_name(growth));
  finding.detail = growth.quadratic
                       ? fmt::format("It grows quadratically: {} by the end, and {} more each time",
                                     rate, size_text(growth.acceleration))
                       : fmt::format("It grows linearly, by {}", rate);
  if (growth.quadratic) {
    finding.evidence.emplace_back("bytes_per_iteration_squared", whole(growth.acceleration));
  }
  finding.detail += what_an_iteration_is(growth) + ".";
  if (growth.released) finding.detail += " It is freed only after the loop has ended.";
  if (room_bytes) add_forecast(growth, *room_bytes, room_name, finding);
  return finding;
}

}  // namespace gpuwhy::diagnose
