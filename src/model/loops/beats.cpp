#include "model/loops/beats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "model/loops/step_times.hpp"
#include "model/symbols/stack_traits.hpp"
#include "model/track/caller.hpp"

namespace gpuwhy::model {
namespace {

constexpr size_t kMostBeatsOfAKind = 4096;
constexpr uint64_t kFirstTicks = 16;  // always kept, since a warm-up is among them
constexpr uint64_t kEvenTicks = 64;   // evenly spaced ticks: from this to twice as many
constexpr size_t kLongestKept = 16;

// A backward pass or an optimizer's step counts as one beat, so that its layers and parameters are
// not mistaken for the program's steps.
bool is_one_piece(const Stack& stack) {
  return stack.starts_backward_pass || stack.tensor_role == TensorRole::kOptimizer;
}

// A backward pass runs on another thread, and is given whichever stack its caller last recorded.
uint64_t path_key_of(const Stack& stack) {
  return is_one_piece(stack) ? stack.source_hash + (stack.starts_backward_pass ? 0 : 1)
                             : stack.path_hash;
}

// A power of two.
uint64_t stride_at(uint64_t count) { return std::bit_floor(count / kEvenTicks | 1U); }

void add_tick(std::vector<Tick>& ticks, const Tick& tick) {
  const uint64_t stride = stride_at(tick.count);
  const uint64_t before = ticks.empty() ? 0 : ticks.back().count;
  if ((tick.count ^ before) < stride) return;
  ticks.push_back(tick);
  if (stride_at(before) == stride) return;
  std::erase_if(ticks, [&, last = uint64_t{0}](const Tick& each) mutable {
    return (each.count ^ std::exchange(last, each.count)) < stride && each.count > kFirstTicks;
  });
}

}  // namespace

double Beat::count_at(uint64_t time_ns) const {
  const auto next = std::ranges::partition_point(
      ticks, [&](const Tick& tick) { return tick.time_ns <= time_ns; });
  if (next == ticks.begin()) return 0;
  if (time_ns >= last.time_ns) return static_cast<double>(last.count);
  const Tick& from = next[-1];
  const Tick& to = next != ticks.end() ? *next : last;
  const double share =
      static_cast<double>(time_ns - from.time_ns) / static_cast<double>(to.time_ns - from.time_ns);
  return static_cast<double>(from.count) +
         std::floor(share * static_cast<double>(to.count - from.count));
}

double Beat::excess_ns_before(uint64_t time_ns) const {
  uint64_t usual_ns = 0;
  for (const DeviceSpan& span : longest) {
    usual_ns = span.duration_ns;
    if (span.start_ns >= time_ns) break;
  }
  double excess_ns = 0;
  for (const DeviceSpan& span : longest) {
    const uint64_t ran_ns = std::min(span.duration_ns, time_ns - std::min(time_ns, span.start_ns));
    excess_ns += static_cast<double>(ran_ns - std::min(ran_ns, usual_ns));
  }
  return excess_ns;
}

Beats::Beats(std::vector<Beat>& beats, std::vector<Walks>& lanes, StackTable& stacks,
             StepLog* steps)
    : beats_(beats), lanes_(lanes), stacks_(stacks), steps_(steps) {
  for (uint32_t id = 1; id < beats.size(); ++id) {
    ids_.try_emplace({path_key_of(stacks[beats[id].stack]), beats[id].kind, beats[id].detail},
                     BeatId{id});
    ++counts_[beats[id].kind];
  }
}

BeatId Beats::beat_for(StackId stack, BeatKind kind, uint32_t detail) {
  if (is_one_piece(stacks_[stack]) && kind != BeatKind::kAllocation) {
    if (kind > BeatKind::kTransfer) return BeatId::kNone;
    kind = BeatKind::kKernel;
    detail = 0;
  }
  const std::tuple key(path_key_of(stacks_[stack]), kind, detail);
  if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
  if (kind != BeatKind::kAllocation && is_of_tuning(stacks_[stack])) return BeatId::kNone;
  if (++counts_[kind] > kMostBeatsOfAKind) return BeatId::kNone;
  beats_.push_back({stacks_.keep(stack), kind, detail});
  return ids_[key] = static_cast<BeatId>(beats_.size() - 1);
}

void Beats::strike(BeatId id, uint32_t lane, uint64_t time_ns, uint64_t times) {
  if (id == BeatId::kNone) return;
  Beat& beat = beats_[static_cast<size_t>(id)];
  if (lane >= lanes_.size()) lanes_.resize(lane + 1);
  if (lane >= beat.visits.size()) beat.visits.resize(lane + 1);
  Beat::Visit& visit = beat.visits[lane];
  const uint64_t since_ns = visit.time_ns != 0 ? time_ns - visit.time_ns : 0;
  visit.time_ns = time_ns;
  beat.last = {beat.last.count + times, time_ns, times > 1 ? since_ns / times : since_ns};
  add_tick(beat.ticks, beat.last);
  if (steps_ != nullptr) steps_->add(id, beat.last.count, time_ns);

  auto& walk =
      beat.kind == BeatKind::kAllocation ? lanes_[lane].of_allocations : lanes_[lane].of_commands;
  if (visit.place >= walk.size() || walk[visit.place] != id) {
    visit.place = static_cast<uint32_t>(walk.size());
    beat.entries += times;
    return walk.push_back(id);
  }
  beat.looped_ns += since_ns;
  for (; walk.size() > visit.place + 1; walk.pop_back()) {
    Beat& member = beats_[static_cast<size_t>(walk.back())];
    vote(member.head, member.votes, id);
  }
}

void Beats::strike(BeatId id, const Caller& caller) {
  if (id == BeatId::kNone) return;
  Beat& beat = beats_[static_cast<size_t>(id)];
  beat.call_ns += caller.call_ns;
  beat.previous = latest(caller.walker, &Walks::of_commands);
  strike(id, caller.walker, caller.time_ns);
}

void Beats::time(BeatId id, DeviceSpan span) {
  if (id == BeatId::kNone) return;
  std::vector<DeviceSpan>& longest = beats_[static_cast<size_t>(id)].longest;
  if (longest.size() >= kLongestKept) {
    if (span.duration_ns <= longest.back().duration_ns) return;
    longest.pop_back();
  }
  const auto is_longer = [&](DeviceSpan kept) { return kept.duration_ns >= span.duration_ns; };
  longest.insert(std::ranges::find_if_not(longest, is_longer), span);
}

}  // namespace gpuwhy::model
