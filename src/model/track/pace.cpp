#include "model/track/pace.hpp"

#include <utility>

#include "model/count.hpp"

namespace gpuwhy::model {
namespace {

using Activity = Timeline::Activity;

constexpr size_t kMostRoundCommands = 16;  // a wait after more is paid for by them
constexpr size_t kMostGaps = 256;

}  // namespace

void Pace::note_call(uint32_t lane, const Caller& caller) {
  const Role role = caller.function.role;
  lane_at(lane).stretch_start_ns = caller.time_ns;
  lane_at(lane).longest_stretch_ns = 0;
  if (role == Role::kBuild) lane_at(lane).round_gap_ns += caller.call_ns;
  if (caller.is_shown() && (role == Role::kBuild || role == Role::kWait)) {
    timeline_.add(role == Role::kBuild ? Activity::kBuild : Activity::kWait, caller.start_ns(),
                  caller.time_ns);
  }
}

void Pace::note_stretch(uint32_t index, ContextId context, uint64_t time_ns) {
  Lane& lane = lane_at(index);
  const uint64_t duration_ns = time_ns - std::exchange(lane.stretch_start_ns, time_ns);
  if (duration_ns < lane.longest_stretch_ns) return;
  lane.longest_stretch_ns = duration_ns;
  lane.longest_context = context;
}

void Pace::note_gap(uint32_t index, const format::HostGap& record, uint64_t time_ns) {
  Lane& lane = lane_at(index);
  if (record.duration_ns > time_ns) return;
  lane.round_gap_ns += record.duration_ns;
  if (lane.last_stack && lane.gaps.size() < kMostGaps)
    lane.gaps.push_back({time_ns, record, lane.longest_context});
}

void Pace::end_gaps(Lane& lane, const Caller& caller) {
  if (!lane.gaps.empty() && caller.is_shown()) {
    const auto [entry, added] =
        gap_ids_.try_emplace({*lane.last_stack, caller.stack}, profile_.gaps.size());
    if (added) profile_.gaps.push_back({*lane.last_stack, caller.stack});
    HostGaps& gaps = profile_.gaps[entry->second];
    ++gaps.count;
    for (const Gap& gap : lane.gaps) {
      if (gap.record.duration_ns > gaps.longest_ns) {
        const auto& ranges = scope_.ranges_in(gap.context);
        gaps.longest_ns = gap.record.duration_ns;
        gaps.range = ranges.empty() ? "" : profile_.ranges[ranges.back()].name;
      }
      gaps.total_ns += gap.record.duration_ns;
      gaps.cpu_ns += gap.record.cpu_ns;
      gaps.after_wait_ns += lane.has_waited ? gap.record.duration_ns : 0;
      timeline_.add(Activity::kGap, gap.end_ns - gap.record.duration_ns, gap.end_ns, entry->second);
    }
  }
  lane.gaps.clear();
  lane.last_stack = caller.stack;
}

void Pace::note_command(uint32_t index, uint32_t source, bool blocks, const Caller& caller) {
  const CommandKind kind = log_.work_of(source).kind;
  if (kind == CommandKind::kOther) return;
  Lane& lane = lane_at(index);
  end_gaps(lane, caller);
  lane.has_waited = false;
  if (lane.round_sources.size() <= kMostRoundCommands) lane.round_sources.push_back(source);
  if (!blocks) return;
  if (caller.is_shown()) timeline_.add(Activity::kWait, caller.start_ns(), caller.time_ns);
  note_wait(index, caller, kind);
}

void Pace::note_wait(uint32_t index, const Caller& caller, CommandKind kind) {
  Lane& lane = lane_at(index);
  if (lane.last_stack) end_gaps(lane, caller);
  lane.has_waited = true;
  const size_t commands = lane.round_sources.size();
  if (commands == 0) return;
  if (lane.round_start_ns && commands <= kMostRoundCommands && caller.is_shown()) {
    Rounds& rounds = rounds_[caller.stack];
    WaitSite& site = rounds.site;
    if (site.rounds++ == 0) site = {caller.stack, caller.function.name, kind, 1};
    const uint64_t round_ns = caller.time_ns - *lane.round_start_ns;
    site.commands += commands;
    site.round_ns += round_ns - std::min(round_ns, lane.round_gap_ns);
    site.wait_ns += caller.call_ns;
    rounds.longest_wait_ns = std::max(rounds.longest_wait_ns, caller.call_ns);
    for (const uint32_t source : lane.round_sources) ++rounds.commands[source];
  }
  lane.round_start_ns = caller.time_ns;
  lane.round_gap_ns = 0;
  lane.round_sources.clear();
}

void Pace::note_build(uint64_t hash, const Caller& caller) {
  if (hash == 0 || built_.insert(hash).second || !caller.is_shown()) return;
  BuildSite& site = builds_.try_emplace(caller.stack, BuildSite{caller.stack, caller.function.name})
                        .first->second;
  ++site.repeats;
  site.repeat_ns += caller.call_ns;
}

void Pace::finish() {
  for (auto& [stack, rounds] : rounds_) {
    WaitSite& site = rounds.site;
    for (const auto& [source, commands] : rounds.commands) {
      const CommandSite& from = log_.sources()[source].site;
      site.device_ns += to_count(static_cast<double>(from.device_ns) *
                                 static_cast<double>(commands) / static_cast<double>(from.calls));
    }
    // The longest may have held a compiler's time.
    site.wait_ns -= rounds.longest_wait_ns;
    site.round_ns -= std::min(site.round_ns, rounds.longest_wait_ns);
    profile_.waits.push_back(std::move(site));
  }
  for (auto& entry : builds_) profile_.builds.push_back(std::move(entry.second));
}

}  // namespace gpuwhy::model
