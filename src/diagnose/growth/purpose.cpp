// Looks in the rest of the run for signs that the program needed what a line accumulated.
#include <cmath>

#include "diagnose/growth/growth.hpp"
#include "diagnose/libraries/autograd.hpp"
#include "diagnose/libraries/jax_tracing.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/libraries/tensor_slices.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/failures.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::Epoch;
using model::Holding;
using model::ObjectKind;

// The share of blocks that must be reused. A block counts as reused only once the line has made
// twice as many blocks as when it made that one, so at most half of them can qualify.
constexpr double kReuse = 1.0 / 6;
// Allowances for the time that a process takes to exit, and for the samples at either end of a
// sleep, which count as awake.
constexpr uint64_t kExitNs = 25'000'000;
constexpr uint64_t kExitBytesPerNs = 10;
constexpr uint64_t kSleepEdgesNs = 50'000'000;

class Purpose {
 public:
  Purpose(const Growth& growth, const model::StackTable& stacks)
      : growth_(growth), stacks_(stacks) {}

  // Whether the memory was evidently needed: it holds one step's tensors or one function's code,
  // was loaded for later commands, belonged to one thread for a while, or was copied to or from the
  // device once.
  bool is_evident() const {
    const uint64_t used_ns = growth_.most([](auto* each) { return each->reused_ns; })->reused_ns;
    const auto threads = static_cast<double>(holding_.threads);
    const size_t last = history_.epoch_at(growth_.until_ns());
    const uint64_t device_bytes =
        std::max(epochs_[last].device_bytes, epochs_[last - (last > 0 ? 1 : 0)].device_bytes);
    const model::TensorRole role = stacks_[holding_.stack].tensor_role;
    const bool is_of_one_step =
        growth_.loop == nullptr && holding_.pool == model::Pool::kPyTorch &&
        (role == model::TensorRole::kGradient || role == model::TensorRole::kOptimizer ||
         growth_.process->is_in_fatal_pass(growth_.from_ns(0.25)));
    return is_of_one_step || is_of_one_compilation() || are_events_in_flight() ||
           (role == model::TensorRole::kCache && is_model_state() && growth_.released) ||
           (is_reused() && used_ns > loop_end_ns_) ||
           (growth_.released && threads >= kLeastRises &&
            2 * holding_.freeing_turns >= holding_.threads &&
            holding_.acquired() < kLeastRises * threads) ||
           (!is_in_kernel_loop_ &&
            (holding_.receives_device_data() || holding_.is_sent_to_device()) &&
            growth_.amount <= 1.25 * static_cast<double>(device_bytes));
  }

  Doubt doubt() const {
    if (is_model_state()) return Doubt::kModelState;
    if (is_freed_by_its_call()) return Doubt::kOneCall;
    if (may_be_loading()) return Doubt::kLoading;
    const uint64_t evicted_ns =
        growth_.most([](auto* each) { return each->evicted_ns; })->evicted_ns;
    if (is_reused() || evicted_ns > growth_.from_ns(0.75)) return Doubt::kInUse;
    const bool has_copy_on_device =
        holding_.is_sent_to_device() &&
        std::abs(growth_.change_in(&Epoch::device_bytes) / growth_.amount - 1) < 0.2;
    if (has_copy_on_device && !growth_.is_one_array()) return Doubt::kLoading;
    const auto& loops = growth_.process->loops;
    if (growth_.released && std::ranges::any_of(loops, [&](const model::Loop& loop) {
          return loop.launches_kernels && loop.end_ns > floor_.release.time_ns &&
                 &loop != growth_.loop;
        })) {
      return Doubt::kForLaterPhase;
    }
    if (is_joined()) return Doubt::kJoined;
    if (is_within_one_call()) return Doubt::kOneCall;
    if (ran_again()) return Doubt::kRanAgain;
    if (is_queued()) return Doubt::kQueued;
    if (holding_.pool != model::Pool::kNone &&
        growth_.change_in(&Epoch::first_uses_of_loaded_blocks, 0.5) >=
            std::max(4.0, growth_.count / 32)) {
      return Doubt::kOnePass;
    }
    return growth_.is_one_array() && (!holding_.is_on_host() || is_sweep()) ? Doubt::kOneArray
                                                                            : Doubt::kNone;
  }

 private:
  bool is_of_one_compilation() const {
    return holding_.is_on_host() &&
           std::ranges::any_of(
               jax_compilations_in(*growth_.process, stacks_), [&](const Compilation& each) {
                 const auto amount_at = [&](uint64_t ns) {
                   const auto next =
                       std::ranges::upper_bound(floor_.marks, ns, {}, &model::Mark::time_ns);
                   return next == floor_.marks.begin() ? 0 : static_cast<double>(next[-1].amount);
                 };
                 const double before = amount_at(each.start_ns);
                 const double after = amount_at(each.end_ns);
                 return after - before >= 0.5 * growth_.amount && after >= 0.9 * growth_.amount;
               });
  }

  // Whether the line releases its events once their commands finish, and the recording ended while
  // the latest ones were still waiting for that.
  bool are_events_in_flight() const {
    const double unfinished = growth_.sum(&Holding::unfinished_events);
    return unfinished > 0 && growth_.count < unfinished + kMany &&
           growth_.sum(&Holding::acquired) >= 2 * growth_.count;
  }

  bool is_of_forward_pass() const {
    const model::TensorRole role = stacks_[holding_.stack].tensor_role;
    return role == model::TensorRole::kCache || role == model::TensorRole::kActivation;
  }

  // A model's state has two or more tensors for each layer, which grow in length but not in number.
  bool is_model_state() const {
    return is_of_forward_pass() && !has_backward_pass(growth_, stacks_) && growth_.count >= 2 &&
           growth_.count <= 1.25 * floor_.marks[floor_.marks.size() / 2].count &&
           growth_.sum(&Holding::acquired) >= kLeastRises * growth_.count;
  }

  bool is_reused() const {
    return growth_.sum(&Holding::reused) * growth_.sum(&Holding::acquired) >=
           kReuse * growth_.count * growth_.sum(&Holding::blocks_recorded);
  }

  // Whether the process did more work after the growth. Work is assumed to last while the process
  // is awake and holds the blocks, less the time that an interpreter takes to unload its modules
  // and to walk its objects twice before freeing them. It lasts at least until the user's code last
  // allocates.
  bool is_followed_by_work() const {
    const Epoch& end = epochs_.back();
    uint64_t imported_ns = 0;
    uint64_t allocated_ns = 0;
    for (const Holding& each : history_.holdings) {
      const model::Stack& stack = stacks_[each.stack];
      const uint64_t last_ns = each.floor.top.awake_ns;
      if (stack.is_made_once && last_ns < floor_.marks[0].awake_ns)
        imported_ns = std::max(imported_ns, last_ns);
      if (stack.source_hash != 0) allocated_ns = std::max(allocated_ns, last_ns);
    }
    const uint64_t slept_ns =
        end.time_ns - end.awake_ns - (floor_.top.time_ns - floor_.top.awake_ns);
    const uint64_t held_ns = growth_.released ? floor_.release.awake_ns : end.awake_ns;
    const model::Frame* site = stacks_[holding_.stack].site;
    const bool is_collected = growth_.released && site != nullptr && site->is_script;
    const uint64_t ending_ns =
        imported_ns / 2 + (is_collected ? 2 * (floor_.freed_ns - floor_.release.time_ns) : 0) +
        (growth_.released ? 0 : growth_.process->host_memory.peak_bytes / kExitBytesPerNs);
    const uint64_t until_ns = std::max(held_ns - std::min(held_ns, ending_ns), allocated_ns);
    const uint64_t done_ns =
        floor_.top.awake_ns + std::max(loop_end_ns_, floor_.top.time_ns) - floor_.top.time_ns;
    const uint64_t least_ns =
        std::max(kExitNs + std::min(slept_ns, kSleepEdgesNs),
                 model::to_count(
                     kTail * static_cast<double>(floor_.top.awake_ns - floor_.marks[0].awake_ns)));
    return until_ns > done_ns + least_ns || growth_.process->last_child_ns > floor_.top.time_ns ||
           end.launches > epochs_[history_.epoch_at(floor_.top.time_ns)].launches;
  }

  // Whether a single block as large as all of these together was allocated afterwards.
  bool is_joined() const {
    return growth_.count >= kLeastRises &&
           std::ranges::any_of(history_.holdings, [&](const Holding& each) {
             return each.kind == holding_.kind && !each.in_driver && each.floor.top.count == 1 &&
                    each.floor.top.time_ns > loop_end_ns_ &&
                    std::abs(static_cast<double>(each.floor.top.amount) / growth_.amount - 1) <
                        0.02;
           });
  }

  bool is_freed_after_host_loop() const {
    return growth_.loop != nullptr && !growth_.is_on_device_loop() && growth_.released;
  }

  // Whether the script stayed in its call to a library for several steps after the growth, and the
  // memory was freed before that call had ended.
  bool is_freed_by_its_call() const {
    if (!is_freed_after_host_loop() || holding_.in_driver) return false;
    const auto& frames = stacks_[holding_.stack].frames;
    const auto step_ns = model::to_count(growth_.step_ns);
    uint64_t call_end_ns = 0;
    for (const model::HostSample& sample : growth_.process->samples.all) {
      if (sample.thread != growth_.process->pid || sample.time_ns < loop_end_ns_ + step_ns)
        continue;
      const model::Stack& then = stacks_[sample.stack];
      const auto is_site = [&](auto* frame) { return model::is_same_line(frame, then.site); };
      if (callee_of(then) == nullptr || !callee_of(then)->is_script ||
          std::ranges::none_of(frames, is_site))
        break;
      call_end_ns = sample.time_ns;
    }
    return call_end_ns > loop_end_ns_ + 3 * step_ns && floor_.release.time_ns <= call_end_ns;
  }

  // Whether the loop is inside a single call, as suggested by the line making one large allocation
  // and then looping. A first compilation would pass for that allocation.
  bool is_within_one_call() const {
    const model::Stack& own = stacks_[holding_.stack];
    if (!is_freed_after_host_loop() || is_of_forward_pass() || compiler_in(own) != nullptr)
      return false;
    const auto is_own = [&](const model::Beat& beat) {
      return stacks_[beat.stack].source_hash == own.source_hash;
    };
    const auto& beats = growth_.process->beats;
    return std::ranges::all_of(growth_.loop->beats,
                               [&](auto id) { return is_own(growth_.process->beat(id)); }) &&
           std::ranges::any_of(beats, [&](const model::Beat& beat) {
             return beat.last.count == 1 && is_own(beat) &&
                    stacks_[beat.stack].path_hash != own.path_hash;
           });
  }

  // Growth may be data being loaded if no kernel ran and no model trained meanwhile, and either
  // other work follows or the memory is freed in the end. In the latter case it must also have been
  // sent to the device, have grown only briefly, or be of a size that the results could account
  // for.
  bool may_be_loading() const {
    if (is_in_kernel_loop_ ||
        (growth_.is_on_device_loop() && (!holding_.is_memory() || holding_.receives_device_data())))
      return false;
    if (growth_.loop != nullptr && has_backward_pass(growth_, stacks_) && !holding_.in_driver)
      return false;
    const Epoch& end = epochs_.back();
    const bool is_in_or_out =
        growth_.change_in(&Epoch::commands) > 0 ||
        growth_.amount <= std::min(kHugeBytes, 16 * static_cast<double>(end.readback_bytes));
    const bool is_brief =
        growth_.clock == nullptr && growth_.pace.span < kTail * static_cast<double>(end.awake_ns);
    return is_followed_by_work() || (growth_.released && (is_in_or_out || is_brief)) ||
           holding_.in_driver || ran_out_of_memory(*growth_.process);
  }

  // Whether the same line later enqueued as much again, from another caller, without further
  // growth.
  bool ran_again() const {
    const model::Frame* site = stacks_[holding_.stack].site;
    const auto& loops = growth_.process->loops;
    const auto commands_at_line = [&](const model::Loop& loop) {
      return model::is_same_line(loop.innermost_site, site)
                 ? loop.commands_per_step * static_cast<double>(loop.steps)
                 : 0;
    };
    const double commands = growth_.loop != nullptr ? commands_at_line(*growth_.loop) : 0;
    return commands > 0 && std::ranges::any_of(loops, [&](const model::Loop& loop) {
             return loop.start_ns > growth_.from_ns(1 - kTail) &&
                    commands_at_line(loop) >= 0.9 * commands;
           });
  }

  // Whether the memory was kept for commands that piled up, until they had run. Many results that
  // outlive their commands do not count, because the program collected those.
  bool is_queued() const {
    const double pending = growth_.pending_gained();
    const bool are_results = holding_.is_memory() && growth_.count >= kMaterialHandles &&
                             (!holding_.is_on_host() || holding_.receives_device_data());
    const double finished = -history_.pending_change(history_.epoch_at(growth_.until_ns()),
                                                     history_.epoch_at(floor_.release.time_ns) + 1);
    return growth_.released && (!are_results || 2 * finished < pending) &&
           pending >= std::max({double{kLeastRises}, growth_.change_in(&Epoch::commands) / 4,
                                std::min(growth_.count, growth_.pace.span) / 2});
  }

  // Whether this is a sweep of sizes: a few evenly spaced rises, which show on the device too.
  bool is_sweep() const {
    std::array<double, 2> peaks{};  // in each half
    for (const Epoch& epoch : epochs_) {
      double& peak = peaks[epoch.time_ns > growth_.from_ns(0.5) ? 1 : 0];
      peak = std::max(peak, static_cast<double>(epoch.device_bytes));
    }
    return growth_.pace.rises <= kMany && 3 * growth_.pace.pause < growth_.pace.span &&
           (holding_.is_sent_to_device() || peaks[1] - peaks[0] >= growth_.amount / 8);
  }

  const Growth& growth_;
  const model::StackTable& stacks_;
  const Holding& holding_ = *growth_.holding;
  const model::Floor& floor_ = growth_.floor;
  const model::History& history_ = growth_.process->history;
  const std::vector<Epoch>& epochs_ = history_.epochs;
  uint64_t loop_end_ns_ = growth_.loop != nullptr ? growth_.loop->end_ns : growth_.until_ns();
  bool is_in_kernel_loop_ =
      growth_.is_on_device_loop() && (growth_.loop == nullptr || growth_.loop->launches_kernels);
};

// A model keeps its gradients, and its optimizer keeps state for it.
bool is_of_models(const Growth& growth, const model::StackTable& stacks) {
  using enum model::TensorRole;
  const model::Stack& stack = stacks[growth.holding->stack];
  if (!stack.starts_backward_pass && stack.tensor_role != kOptimizer)
    return stack.tensor_role == kParameter;
  double bytes = 0;
  for (const model::Holding& each : growth.process->history.holdings) {
    if (stacks[each.stack].tensor_role == kParameter && !each.is_reserve &&
        each.floor.top.time_ns > growth.from_ns(0.5))
      bytes += static_cast<double>(each.floor.top.amount);
  }
  return 4 * bytes >= growth.amount;
}

}  // namespace

bool shows_use(const Growth& growth) {
  const Holding& holding = *growth.holding;
  const auto& visible = holding.api->visibly_used;
  const bool takes_commands = holding.is_memory() || growth.change_in(&Epoch::commands) == 0 ||
                              std::count(visible.begin(), visible.end(), holding.kind) > 0;
  // A line that frees some of its blocks shows whether it frees old ones, as a cache would.
  const bool frees_some = growth.floor.top.acquired > 1.1 * growth.count + 1 && !growth.estimated &&
                          !growth.is_one_array() && holding.kind != ObjectKind::kMapping;
  return frees_some || (holding.kind != ObjectKind::kNone && takes_commands);
}

bool weigh_purpose(Growth& growth, const model::StackTable& stacks) {
  growth.is_of_models = is_of_models(growth, stacks);
  growth.sliced_bytes = joined_slices_of(growth, stacks);
  if (growth.sliced_bytes > 0) return true;
  const Purpose purpose(growth, stacks);
  if (const Doubt doubt = purpose.doubt(); doubt != Doubt::kNone) growth.doubt = doubt;
  // What a library loads at start-up is ignored like an import, unless it is a large part of the
  // process's memory.
  const bool is_much =
      growth.holding->is_on_host() && !growth.released &&
      4 * growth.amount >= static_cast<double>(growth.process->host_memory.peak_bytes);
  const bool is_librarys =
      growth.holding->in_driver ||
      (growth.loop == nullptr && !is_users_own(stacks[growth.holding->stack]) && !is_much);
  return !purpose.is_evident() && (growth.doubt != Doubt::kLoading || !is_librarys);
}

}  // namespace gpuwhy::diagnose
