// Searches a process for growth, line by line, and groups growth that has the same cause.
#include "diagnose/growth/leaks.hpp"

#include <fmt/format.h>

#include "diagnose/memory/curve.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/failures.hpp"
#include "diagnose/support/process_tree.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Holding;
using model::ObjectKind;

double gain_of(const Growth& during, const Curve& curve, double from_share = 0) {
  const model::History& history = during.process->history;

  const size_t first = history.epoch_at(during.from_ns(from_share));
  return std::max(0.0, curve[history.epoch_at(during.until_ns())].high - curve[first].low);
}

// Whether pending commands account for `driver_bytes`. A few are not enough: a loop that waits now
// and then has some pending whether or not it leaks.
bool backlog_explains(const Growth& growth, double driver_bytes) {
  constexpr double kMostBytesPerCommand = 16e3;  // ten times what any known driver takes
  const double pending = growth.pending_gained();
  return 16 * pending >= growth.steps &&
         (16 * pending >= growth.change_in(&model::Epoch::commands) ||
          pending * kMostBytesPerCommand >= driver_bytes);
}

// Whether a runtime's growth is explained by the commands, buffers and handles that the program
// makes it keep.
bool is_kept_for_the_program(const Growth& growth) {
  double objects = 0;
  double bytes = 0;
  for (const Holding& holding : growth.process->history.holdings) {
    if (holding.kind == ObjectKind::kNone || holding.peak == 0) continue;
    const double gained = gain_of(growth, Curve(*growth.process, {&holding}));
    bytes += holding.is_memory() ? gained : 0;
    objects += holding.peak_count * gained / static_cast<double>(holding.peak);
  }
  return 4 * bytes >= growth.gained || objects >= 16 || backlog_explains(growth, growth.gained);
}

// Skips epochs before the first sample of resident memory, since blocks may be recorded earlier.
double resident_gain_during(const Leak& leak) {
  const model::History& history = leak.process->history;
  const size_t last = history.epoch_at(leak.until_ns());
  size_t first = history.epoch_at(leak.from_ns());
  while (first < last && history.epochs[first].rss_bytes == 0) ++first;
  return static_cast<double>(history.epochs[last].rss_bytes) -
         static_cast<double>(history.epochs[first].rss_bytes);
}

// A full queue that gpuwhy first sees in mid-run seems to grow until all its entries are new. Frees
// of host blocks from before the attach are not recorded, but resident memory shows them.
bool may_replace_earlier(const Leak& leak) {
  if (!leak.process->was_attached()) return false;
  return leak.holding->is_on_host() && leak.holding->is_memory()
             ? 3 * resident_gain_during(leak) < leak.gained
             : 2 * static_cast<double>(leak.process->earlier_releases) >= leak.count;
}

// Adds the cost and doubts that depend on the leak's kind. Returns false if the leak is not worth
// reporting.
bool weigh(Leak& leak, const model::Stack& stack) {
  const Holding& holding = *leak.holding;
  if (!holding.is_memory()) {
    Holdings driver;
    for (const Holding& other : leak.process->history.holdings) {
      if (other.in_driver && other.kind == ObjectKind::kNone) driver.push_back(&other);
    }
    const double bytes =
        gain_of(leak, Curve(*leak.process, driver), 0.5);  // the later half, when compiling is over
    if (bytes >= 1e6 && !backlog_explains(leak, bytes)) leak.cost_per_step = 2 * bytes / leak.steps;
    // A program may keep its events in order to wait for them all, or to read their times.
    const bool is_costly =
        leak.amount >= 25'000 || (bytes >= 50e6 && leak.cost_per_step > 0 &&
                                  2 * leak.change_in(&model::Epoch::device_bytes) < bytes);
    if (leak.released && leak.cause == "event" && !is_costly) leak.doubt = Doubt::kEventsReleased;
    return leak.amount >= kMany && (leak.doubt != Doubt::kNone || 2 * leak.gained >= kMany);
  }
  // A runtime's caches of compiled kernels reach tens of megabytes.
  if (holding.in_driver && (leak.gained < kMaterialBytes || is_kept_for_the_program(leak)))
    return false;
  // Julia allocates tens of megabytes before it first collects.
  if (is_julias(stack) && leak.gained < 200e6) leak.doubt = Doubt::kUncollected;

  // Many unreleased buffers are a leak whatever their size: each is a handle and takes at least a
  // page.
  return leak.gained >= model::kMinNotableBytes * (leak.is_on_device_loop() ? 1 : 2) ||
         (leak.cause == "driver" && !leak.released && leak.count >= kMany);
}

// A program that calls a library directly may itself keep the entries that the cache has dropped.
const KnownLeak* known_leak_of(const Holding& holding, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[holding.stack];
  const KnownLeak* known = holding.kind == ObjectKind::kNone ? known_leak_in(stack) : nullptr;
  const bool is_of_script = stack.site != nullptr && stack.site->is_script;
  return known != nullptr && (is_of_script || !known->is_limited_cache) ? known : nullptr;
}

bool is_of_limited_cache(const Holding& holding, const model::StackTable& stacks) {
  const KnownLeak* known = known_leak_of(holding, stacks);
  return known != nullptr && known->is_limited_cache;
}

// One line's blocks are judged apart if they have different owners. A line that leaks tensors may
// also be the first to call cuBLAS, which then allocates for itself.
std::string owner_for(const Holding& holding, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[holding.stack];
  if (holding.in_driver) return "a runtime";
  if (is_of_limited_cache(holding, stacks)) return "a cache";
  if (holding.kind == ObjectKind::kNone) return stack.owner();
  if (holding.is_reserve) return "a pool";
  if (holding.pool != model::Pool::kPyTorch) return "";
  return stack.tensor_role == model::TensorRole::kWorkspace ? "workspace" : "tensors";
}

// A site such as a wrapper around malloc serves many callers, so each call path is judged
// separately, and paths that leak in the same way are merged. The remaining paths are judged
// together, to catch a leak that is spread thinly over them.
void search_site(const model::Process& process, const Holdings& site,
                 const model::StackTable& stacks, std::vector<Leak>& leaks) {
  // A worker thread's call path is merged with the longer path of a main thread that does the same
  // work.
  std::map<std::string, Holdings> paths;
  for (const Holding* holding : site) {
    std::string lines = holding->is_remainder ? "others" : "";
    for (const model::Frame* frame : stacks[holding->stack].frames) {
      if (frame->owner == model::CodeOwner::kUser) lines += line_text(frame) + "\n";
    }
    paths[lines].push_back(holding);
  }
  for (auto path = paths.begin(), next = std::next(path); next != paths.end();
       next = std::next(path)) {
    if (!next->first.starts_with(path->first)) {
      path = next;
    } else {
      path->second.insert(path->second.end(), next->second.begin(), next->second.end());
      paths.erase(next);
    }
  }

  const Curve whole(process, paths.size() > 1 ? site : Holdings());
  std::map<std::tuple<bool, std::string, const model::Loop*, bool>, Holdings> alike;
  for (const auto& [hash, path] : paths) {
    const auto growth = paths.size() > 1 ? judge_growth(process, path, stacks) : std::nullopt;
    // One caller's blocks can replace another's in a cache, so that the site does not grow.
    const bool grows = growth && 2 * gain_of(*growth, whole) >= growth->gained;
    if (growth && !grows) continue;
    Holdings& group = grows && growth->trend.rises >= 4 && growth->doubt != Doubt::kFewRises
                          ? alike[{true, cause_of_leak(*growth), growth->loop,
                                   growth->trend.is_quadratic() || growth->doubt != Doubt::kNone}]
                          : alike[{}];
    group.insert(group.end(), path.begin(), path.end());
  }
  for (const auto& entry : alike) {
    const auto growth = judge_growth(process, entry.second, stacks);
    if (!growth) continue;
    Leak leak{*growth, cause_of_leak(*growth)};
    leak.known = known_leak_of(*leak.holding, stacks);
    if (leak.known == nullptr) leak.graphs = kept_graphs_in(leak, stacks);
    if (leak.graphs == KeptGraphs::kUsed) continue;
    // Caches do not hold autograd graphs, which removes some doubts. The others stay, because one
    // backward pass may still consume all the graphs, unless memory ran out.
    if (leak.graphs != KeptGraphs::kNone &&
        (leak.doubt == Doubt::kUneven || leak.doubt == Doubt::kSlows ||
         leak.doubt == Doubt::kOnePass || ran_out_of_memory(process)))
      leak.doubt = Doubt::kNone;
    if (may_replace_earlier(leak)) leak.doubt = Doubt::kReplacing;
    if (is_of_limited_cache(*leak.holding, stacks)) leak.doubt = Doubt::kLibraryCache;
    if (!leak.cause.empty() && weigh(leak, stacks[leak.holding->stack]))
      leaks.push_back(std::move(leak));
  }
}

// Overlapping release times suggest one container, since a list frees its contents item by item.
bool has_same_cause(const Leak& part, const Leak& whole, const model::StackTable& stacks) {
  const model::Stack& stack = stacks[part.holding->stack];
  const model::Stack& other = stacks[whole.holding->stack];
  if (part.known != nullptr && whole.known != nullptr && part.known->fix == whole.known->fix)
    return true;
  if (part.is_limited_cache() || whole.is_limited_cache()) return false;
  if (part.holding->viewed && &part.process->history[*part.holding->viewed] == whole.holding)
    return true;
  if (part.graphs != KeptGraphs::kNone && whole.graphs != KeptGraphs::kNone &&
      part.loop == whole.loop)
    return true;
  if (part.loop != whole.loop || (whole.doubt != Doubt::kNone && part.doubt == Doubt::kNone))
    return false;
  if (part.released && whole.released && part.floor.release.time_ns < whole.floor.freed_ns &&
      whole.floor.release.time_ns < part.floor.freed_ns) {
    return true;
  }
  // A pyopencl array keeps the events of its last few commands, and those keep the data that was
  // sent.
  if (other.in_pyopencl_array &&
      (part.holding->kind == ObjectKind::kEvent
           ? stack.in_pyopencl_array
           : part.holding->is_sent_to_device() && part.doubt == Doubt::kLoading))
    return true;
  return stack.site_key() == other.site_key() && (part.holding->kind != whole.holding->kind ||
                                                  (stack.site != nullptr && stack.site->is_script));
}

// The user sees one line, so heap blocks that several libraries allocate for it are one amount.
void add_part(const Leak& part, Leak& whole, const model::StackTable& stacks) {
  const Holding& holding = *part.holding;
  const double per_step = part.per_step * whole.step_ns / std::max(part.step_ns, 1.0);
  const std::string line = stacks[holding.stack].site_key();
  if (holding.kind == ObjectKind::kNone && whole.holding->kind == ObjectKind::kNone &&
      line == stacks[whole.holding->stack].site_key()) {
    whole.holdings.insert(whole.holdings.end(), part.holdings.begin(), part.holdings.end());
    whole.amount += part.amount;
    whole.gained += part.gained;
    whole.count += part.count;
    whole.per_step += per_step;
    whole.estimated |= part.estimated;
    return;
  }
  whole.add_kept({&holding, part.cause, fmt::format("{} {}", line, static_cast<int>(holding.kind)),
                  part.amount});
  if (holding.is_memory() && holding.is_on_host() == whole.holding->is_on_host())
    whole.cost_per_step += per_step;
}

}  // namespace

std::vector<Leak> leaks_in(const model::Process& process, const model::Run& run) {
  std::map<std::tuple<std::string, ObjectKind, std::string>, Holdings> sites;
  for (const Holding& holding : process.history.holdings) {
    const model::Stack& stack = run.stacks[holding.stack];
    const bool is_heap = holding.kind == ObjectKind::kNone;
    if (stack.is_made_once || (holding.in_driver && !is_heap) || holding.peak == 0) continue;
    sites[{stack.site_key(), holding.kind, owner_for(holding, run.stacks)}].push_back(&holding);
  }
  std::vector<Leak> found;
  for (const auto& entry : sites) search_site(process, entry.second, run.stacks, found);
  // Ignore brief growth in a third-party tool, such as awk in a script or a framework's compiler.
  // Such tools keep what they read.
  std::erase_if(found, [&](const Leak& leak) {
    return leak.until_ns() - leak.from_ns() < 60'000'000'000 && is_tool(process, run) &&
           run.stacks[leak.holding->stack].source_hash == 0;
  });
  // An autograd graph also keeps its input tensors, which none of its own operators allocated.
  for (Leak& leak : found) {
    const bool is_of_tensors = leak.holding->pool == model::Pool::kPyTorch ||
                               run.stacks[leak.holding->stack].owner().starts_with("libc10");
    const auto keeps_it = [&](const Leak& other) {
      return other.graphs == KeptGraphs::kWhole && other.loop == leak.loop && leak.loop != nullptr;
    };
    if (is_of_tensors && std::ranges::any_of(found, keeps_it)) leak.graphs = KeptGraphs::kWhole;
  }
  const auto rank = [](const Leak& leak) {
    return std::tuple(leak.doubt == Doubt::kNone, leak.holding->is_memory(),
                      leak.amount * (leak.holding->is_on_host() ? 1 : 2));
  };
  std::ranges::stable_sort(found, [&](auto& a, auto& b) { return rank(a) > rank(b); });
  std::vector<Leak> causes;
  for (Leak& leak : found) {
    const auto whole = std::ranges::find_if(
        causes, [&](const Leak& other) { return has_same_cause(leak, other, run.stacks); });
    if (whole == causes.end()) {
      const double amount =
          leak.holding->is_memory() ? std::min(leak.amount, 4 * leak.gained) : leak.amount;
      if (leak.doubt == Doubt::kNone || amount >= leak.material())
        causes.push_back(std::move(leak));
      continue;
    }
    add_part(leak, *whole, run.stacks);
  }
  return causes;
}

}  // namespace gpuwhy::diagnose
