#include "model/loops/loops.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "format/script_files.hpp"
#include "model/loops/timing.hpp"
#include "model/process.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::model {
namespace {

using Ids = std::vector<BeatId>;
using Path = std::vector<const Frame*>;

// An inner loop with fewer iterations is taken to be the stages of one step.
constexpr double kLeastTurns = 8;
// The beats of one nesting level occur about equally often. A beat that occurs this many times as
// often belongs to a deeper level.
constexpr double kLevelRatio = 1.5;
// An iteration with more calls than this is a step, unless the enclosing loop has a kernel of its
// own.
constexpr int kMostStageCalls = 8;
constexpr uint64_t kMostSetUpCopies = 100;

// The lines of the user's code and of scripts, from the outermost.
Path path_of(const Stack& stack) {
  Path path;
  std::copy_if(stack.frames.rbegin(), stack.frames.rend(), std::back_inserter(path),
               [](const Frame* frame) { return frame->is_on_path(); });
  return path;
}

class Cutter {
 public:
  Cutter(const Process& process, const StackTable& stacks, const std::vector<double>& device_ns)
      : process_(process),
        beats_(process.beats),
        stacks_(stacks),
        device_ns_(device_ns),
        members_(beats_.size()) {
    std::vector<size_t> heads(beats_.size());
    for (uint32_t id = 1; id < beats_.size(); ++id) {
      auto above = static_cast<size_t>(beats_[id].head);
      while (above != 0 && above != id) above = heads[above];  // two beats may head each other
      heads[id] = above == 0 ? static_cast<size_t>(beats_[id].head) : 0;
      members_[heads[id]].push_back(BeatId{id});
    }
    for (const BeatId root : members_[0]) waiting_.emplace_back(root, Ids{});
    while (!waiting_.empty()) {
      auto [head, outer] = std::move(waiting_.back());
      waiting_.pop_back();
      if (is_head(head)) cut(head, outer);
    }
    for (size_t index = 0; index < loops.size(); ++index) tell_apart(loops[index], paths_[index]);
  }

  std::vector<Loop> loops;

 private:
  const Beat& at(BeatId id) const { return beats_[static_cast<size_t>(id)]; }
  const Ids& members_of(BeatId id) const { return members_[static_cast<size_t>(id)]; }
  double count(BeatId id) const { return static_cast<double>(at(id).last.count); }
  bool is_backward(BeatId id) const { return stacks_[at(id).stack].starts_backward_pass; }
  bool has_backward_pass(BeatId head) const {
    return std::ranges::any_of(members_of(head), [&](BeatId id) { return is_backward(id); });
  }
  bool is_head(BeatId id) const { return at(id).last.count > at(id).entries; }

  Ids with_all_inside(Ids ids, double least_entries = 0) const {
    for (size_t next = 0; next < ids.size(); ++next) {
      for (const BeatId member : members_of(ids[next])) {
        if (static_cast<double>(at(member).entries) >= least_entries) ids.push_back(member);
      }
    }
    return ids;
  }

  // The beats under `head` that occur at least once in each step of `clock`.
  Ids level_of(BeatId head, BeatId clock) const {
    Ids level = with_all_inside({head}, count(clock) / kLeastTurns);
    std::erase_if(level, [&](BeatId id) { return kLevelRatio * count(id) < count(clock); });
    return level;
  }

  // The lines that lead to the function which contains all of these beats, followed by the first
  // beat's line in it. Empty if no beat has a line.
  Path path_around(const Ids& ids) const {
    Path around;
    for (const BeatId id : ids) {
      const Path path = path_of(stacks_[at(id).stack]);
      if (around.empty()) around = path;
      const auto [mine, other] =
          std::mismatch(around.begin(), around.end(), path.begin(), path.end(), is_same_line);
      if (mine == around.end() || other == path.end()) continue;
      const bool is_shared = (*mine)->function == (*other)->function || mine == around.begin();
      around.erase(mine + (is_shared ? 1 : 0), around.end());
    }
    return around;
  }

  // Returns a beat with the most common count at the head's level. The head's own call may be
  // skipped in some steps, but most calls are made in every step.
  BeatId commonest_near(BeatId head) const {
    BeatId most = head;  // a member is entered at most once in a step
    for (const BeatId id : members_of(head)) {
      if (!is_head(id) && count(id) > count(most)) most = id;
    }
    std::map<uint64_t, std::pair<size_t, BeatId>> alike;  // by count
    for (const BeatId id : level_of(head, most)) {
      if (count(id) < kLevelRatio * count(most))
        ++alike.try_emplace(at(id).last.count, 0, id).first->second.first;
    }
    return std::max_element(alike.rbegin(), alike.rend(),
                            [](auto& a, auto& b) { return a.second.first < b.second.first; })
        ->second.second;
  }

  // Whether `outer` marks a loop around the iterations of `inner`. A call that is made only in the
  // first or last steps, or at random, does not.
  bool goes_around(BeatId outer, BeatId inner) const {
    const double before = at(inner).count_at(at(outer).ticks.front().time_ns);
    const double within = at(inner).count_at(at(outer).last.time_ns);
    return std::max(before, count(inner) - within) <=
           2 * std::max(1.0, within / count(outer)) + count(inner) / 50;
  }

  // Whether a model's forward pass makes the allocation `outer`, and calls a function that has the
  // loop with the beats `level`.
  bool is_within_forward_pass(Ids level, BeatId outer) const {
    const size_t depth = path_around(level).size();
    level.push_back(outer);
    return depth > path_around(level).size() && std::ranges::all_of(level, [&](BeatId id) {
             return stacks_[at(id).stack].tensor_role == TensorRole::kActivation;
           });
  }

  // Whether one line of the user's makes all these beats, as by calling a library's algorithm.
  bool is_one_call(const Ids& ids) const {
    const uint64_t line = stacks_[at(ids.front()).stack].source_hash;
    return line != 0 && std::ranges::all_of(ids, [&](BeatId id) {
             return stacks_[at(id).stack].source_hash == line;
           });
  }

  // Whether `outer` is the step, and the iterations of `inner` are only parts of it: layers,
  // stages, or the copying of some arrays. An iteration with a transfer or a wait of its own is
  // normally a whole step.
  bool is_part_of(BeatId head, BeatId inner, BeatId outer, const Ids& all) const {
    Ids level = level_of(head, inner);
    const auto has = [&](BeatKind kind) {
      return std::ranges::any_of(level, [&](BeatId id) { return at(id).kind == kind; });
    };
    if (stacks_[at(inner).stack].in_compiled_loop) return true;
    const double turns = count(inner) / count(outer);
    const auto is_on_time = [&](const Tick& tick) {
      const double due = turns * (static_cast<double>(tick.count) - 0.5);
      return std::abs(at(inner).count_at(tick.time_ns) - due) <= turns + count(inner) / 32;
    };
    const bool are_stages = turns < kLeastTurns - 0.5 && turns <= count(outer) &&
                            std::abs(turns - std::round(turns)) <= turns / count(outer) &&
                            std::ranges::all_of(at(outer).ticks, is_on_time);
    if (has(BeatKind::kAllocation)) {
      const auto is_backward_once = [&](BeatId id) {
        return is_backward(id) && kLevelRatio * count(id) > count(outer) &&
               count(id) < kLevelRatio * count(outer);
      };
      const auto backward =
          std::ranges::count_if(level, [&](BeatId id) { return is_backward(id); });
      const bool has_both_passes = backward > 0 && backward < std::ssize(level);
      return are_stages || (!has_both_passes && std::ranges::any_of(all, is_backward_once)) ||
             is_within_forward_pass(level, outer);
    }
    const auto is_backward_of_outer = [&](BeatId id) {
      return is_backward(id) && at(id).entries <= at(outer).last.count &&
             static_cast<double>(at(id).entries) >= kLeastSteps;
    };
    const auto is_backward_of_inner = [&](BeatId id) {
      return is_backward(id) && kLevelRatio * static_cast<double>(at(id).entries) > count(inner);
    };
    if (std::ranges::any_of(all, is_backward_of_inner)) return false;
    if (!has(BeatKind::kKernel) || is_backward(inner) ||
        std::ranges::any_of(all, is_backward_of_outer))
      return true;
    const auto is_kernel_of_outer = [&](BeatId id) {
      return at(id).kind == BeatKind::kKernel && kLevelRatio * count(id) <= count(inner) &&
             kLevelRatio * count(id) > count(outer);
    };
    if (has(BeatKind::kTransfer) || has(BeatKind::kWait))
      return are_stages && (level.size() <= 2 || is_one_call(level));
    if (std::ssize(level) > kMostStageCalls && std::ranges::none_of(all, is_kernel_of_outer))
      return false;
    const size_t depth = path_around(level).size();
    const bool calls_functions = depth < path_of(stacks_[at(inner).stack]).size();
    level.push_back(outer);
    return are_stages || (calls_functions && depth > path_around(level).size());
  }

  // Whether `member` should replace `head` as the head of the loop. It does if it has most of the
  // time, or if the head's call is made in only some steps and the member heads the others.
  bool takes_over(BeatId member, BeatId head) const {
    if (!is_head(member)) return false;
    if (!goes_around(head, member)) {
      const auto entries = static_cast<double>(at(member).entries);
      const double within = at(member).count_at(at(head).last.time_ns);
      return 4 * entries > count(head) ||
             (within <= entries && count(member) >= within + kLeastTurns);
    }
    if (count(member) <= count(head)) return false;
    if (4 * static_cast<double>(at(member).entries) <= count(head)) return false;
    if (2 * at(member).looped_ns > at(head).looped_ns) return true;
    const double turns = count(member) / count(head);
    if (turns >= kLeastTurns || at(member).entries > at(head).last.count + 1 ||
        std::abs(turns / std::round(turns) - 1) < 0.01)
      return false;
    const auto is_made_instead = [&](BeatId id) {
      return count(id) + count(head) == count(member);
    };
    if (std::ranges::any_of(members_of(member), is_made_instead)) return true;
    const Ids all = with_all_inside({head});
    return 2 * std::ranges::count_if(all, [&](BeatId id) { return count(id) > count(head); }) >=
           std::ssize(all);
  }

  // Descends to the innermost loop that may be the step, and then moves outwards to the one that
  // is.
  void cut(BeatId root, const Ids& around) {
    std::vector<std::pair<BeatId, BeatId>> levels;  // each a clock and its head
    Ids heads = {root};
    for (size_t next = 0; next < heads.size(); ++next) {
      const BeatId head = heads[next];
      levels.emplace_back(head, head);
      for (const BeatId member : members_of(head)) {
        const bool is_loop = count(member) >= 2 * static_cast<double>(at(member).entries) ||
                             takes_over(member, head);
        // A loop of copies needs a kernel to mark its step, even one that is launched a few times.
        const bool marks_copies =
            (at(head).kind == BeatKind::kTransfer || at(head).kind == BeatKind::kDeviceCopy) &&
            at(member).kind == BeatKind::kKernel &&
            count(member) < kLeastTurns * static_cast<double>(at(member).entries);
        if ((!is_loop || marks_copies) && count(member) >= kLeastSteps)
          levels.emplace_back(member, head);
        // If each of a step's own calls is made several times, a beat nested within one of them may
        // still occur once per step, and serve as the clock.
        for (const BeatId within : members_of(member)) {
          if (is_loop && has_backward_pass(head) && at(within).last.count == at(member).entries)
            levels.emplace_back(within, head);
        }
        const bool is_longer =
            heads.back() == head || at(member).looped_ns > at(heads.back()).looped_ns;
        if (!is_longer || !takes_over(member, head)) continue;
        heads.resize(next + 1);
        heads.push_back(member);
      }
      std::erase_if(members_[static_cast<size_t>(head)], [&](BeatId member) {
        const bool is_stray =
            heads.back() != head && member != heads.back() &&
            (at(member).entries > at(head).last.count + 1 || !goes_around(head, member));
        if (is_stray) members_[static_cast<size_t>(heads.back())].push_back(member);
        return is_stray;
      });
    }
    std::ranges::stable_sort(levels,
                             [&](auto a, auto b) { return count(a.first) > count(b.first); });
    Loop loop{commonest_near(heads.back())};
    auto head = heads.end() - 1;
    for (const auto& [clock, its_head] : levels) {
      const BeatId inner = loop.outer.empty() ? loop.clock : loop.outer.back();
      if (kLevelRatio * count(clock) > count(inner) || !goes_around(clock, inner)) continue;
      if (loop.outer.empty() && count(clock) >= kLeastSteps &&
          is_part_of(*head, inner, clock, with_all_inside({root}))) {
        loop.clock = clock;
        if (goes_around(its_head, clock)) head = std::find(heads.begin(), head, its_head);
      } else {
        loop.outer.push_back(clock);
      }
    }
    // A loop that continues after the step's loop has stopped still counts as enclosing it.
    loop.outer.insert(loop.outer.end(), std::make_reverse_iterator(head), heads.rend());
    loop.outer.insert(loop.outer.end(), around.begin(), around.end());
    heads.erase(head + 1, heads.end());
    gather(loop, heads);
  }

  // Collects the loop's beats. A loop that runs only occasionally between steps is queued as a
  // separate loop.
  void gather(Loop& loop, const Ids& heads) {
    const BeatId head = heads.back();
    uint64_t looped_ns = at(head).looped_ns;
    for (const BeatId around : heads) {
      loop.beats.push_back(around);
      for (const BeatId member : members_of(around)) {
        const auto entries = static_cast<double>(at(member).entries);
        if (around != head && std::count(heads.begin(), heads.end(), member) > 0) continue;
        if (count(member) < kLeastSteps * entries || 4 * entries > count(loop.clock) ||
            is_backward(member)) {
          const Ids inside = with_all_inside({member});
          loop.beats.insert(loop.beats.end(), inside.begin(), inside.end());
          continue;
        }
        Ids& outer = waiting_.emplace_back(member, loop.outer).second;
        if (around != head) continue;
        outer.insert(outer.begin(), loop.clock);
        looped_ns -= std::min(looped_ns, at(member).looped_ns);
      }
    }
    if (count(loop.clock) < kLeastSteps) return;
    Path& path = paths_.emplace_back(path_around(level_of(head, loop.clock)));
    std::erase_if(path, [](auto* frame) { return frame->owner != CodeOwner::kUser; });
    loop.site = loop.innermost_site =
        !path.empty() ? path.back() : stacks_[at(loop.clock).stack].site;
    loop.start_ns = start_of(head, loop.clock);
    time_loop(loop, looped_ns, at(head), process_, device_ns_);
    loops.push_back(std::move(loop));
  }

  // A call with no line of the user's, as from a library's own thread, looks the same wherever the
  // program is. If other lines ran after it and before the loop's own, it was not in the first
  // step.
  uint64_t start_of(BeatId head, BeatId clock) const {
    const auto line_of = [&](const Beat& beat) { return stacks_[beat.stack].source_hash; };
    const uint64_t head_ns = at(head).ticks.front().time_ns;
    if (line_of(at(head)) != 0 || line_of(at(clock)) == 0) return head_ns;
    std::set<uint64_t> lines;
    for (const BeatId id : with_all_inside({head})) {
      if (kLevelRatio * count(id) >= count(clock)) lines.insert(line_of(at(id)));
    }
    uint64_t own_ns = UINT64_MAX;
    uint64_t other_ns = UINT64_MAX;
    for (const Beat& beat : beats_) {
      if (beat.ticks.empty() || line_of(beat) == 0 || beat.kind == BeatKind::kAllocation ||
          beat.ticks.front().time_ns < head_ns)
        continue;
      uint64_t& first_ns = lines.contains(line_of(beat)) ? own_ns : other_ns;
      first_ns = std::min(first_ns, beat.ticks.front().time_ns);
    }
    return other_ns < own_ns && own_ns <= at(clock).ticks.front().time_ns ? own_ns : head_ns;
  }

  // If loops alternate and all their work is in one helper function, each one's site becomes the
  // line that calls the helper.
  void tell_apart(Loop& loop, const Path& path) const {
    for (size_t index = 0; index < loops.size(); ++index) {
      const Loop& other = loops[index];
      const auto mine = std::mismatch(path.rbegin(), path.rend(), paths_[index].rbegin(),
                                      paths_[index].rend(), is_same_line)
                            .first;
      if (mine != path.rbegin() && mine != path.rend() && loop.start_ns < other.end_ns &&
          other.start_ns < loop.end_ns)
        loop.site = *mine;
    }
  }

  const Process& process_;
  const std::vector<Beat>& beats_;
  const StackTable& stacks_;
  const std::vector<double>& device_ns_;
  std::vector<Path> paths_;                      // by loop, of the user's lines
  std::vector<Ids> members_;                     // by head
  std::vector<std::pair<BeatId, Ids>> waiting_;  // heads, with the clocks around each
};

bool is_of_script(const Beat& beat, const StackTable& stacks) {
  return stacks[beat.stack].site != nullptr && stacks[beat.stack].site->is_script;
}

// Whether `beat` is a range, and most of the threads that open it do nothing for a script's line.
bool is_range_of_pool(const Beat& beat, const Process& process, const StackTable& stacks) {
  if (beat.kind != BeatKind::kRange) return false;
  int lead = 0;
  for (size_t lane = 0; lane < beat.visits.size(); ++lane) {
    const auto visits = [&](const Beat& each) {
      return lane < each.visits.size() && each.visits[lane].time_ns > 0;
    };
    if (!visits(beat)) continue;
    const bool runs_script = std::ranges::any_of(process.beats, [&](const Beat& each) {
      return visits(each) && is_of_script(each, stacks);
    });
    lead += runs_script ? -1 : 1;
  }
  return lead > 1;
}

}  // namespace

std::vector<Loop> cut_into_loops(const Process& process, const StackTable& stacks,
                                 const std::vector<double>& device_ns) {
  std::vector<Loop> loops = Cutter(process, stacks, device_ns).loops;
  // A table that doubles now and then is also allocated repeatedly, but less and less often. That
  // is not a loop, and nor are the uploads that are scattered through a library's set-up.
  std::erase_if(loops, [](const Loop& loop) {
    const bool is_few = loop.steps < 2 * to_count(kLeastTurns);
    const bool is_uneven = 8 * loop.steps * loop.median_step_ns < loop.total_ns;
    if (loop.commands_per_step == 0) return is_few || is_uneven;
    return !loop.launches_kernels && loop.steps <= kMostSetUpCopies &&
           8 * loop.steady_steps() * loop.median_step_ns < loop.steady_ns;
  });
  // A model's layers and parameters are not steps, even if the first step never ended.
  std::erase_if(loops, [&](const Loop& loop) {
    const Beat& clock = process.beat(loop.clock);
    const auto is_its_only_backward_pass = [&](const Beat& beat) {
      return stacks[beat.stack].starts_backward_pass && beat.entries == 1 &&
             beat.last.time_ns > loop.end_ns;
    };
    const auto is_in_model = [&](BeatId id) {
      return stacks[process.beat(id).stack].tensor_role == TensorRole::kActivation;
    };
    const bool are_layers = loop.commands_per_step > 0 && clock.entries == 1 &&
                            std::ranges::all_of(loop.beats, is_in_model) &&
                            std::ranges::any_of(process.beats, is_its_only_backward_pass);
    return are_layers ||
           (process.is_in_fatal_pass(loop.warm_ns) &&
            process.is_in_fatal_pass(clock.last.time_ns)) ||
           (loop.commands_per_step > 0 && std::ranges::all_of(loop.beats, [&](BeatId id) {
              const Stack& stack = stacks[process.beat(id).stack];
              return stack.starts_backward_pass || stack.tensor_role == TensorRole::kOptimizer ||
                     stack.tensor_role == TensorRole::kParameter;
            }));
  });
  // A library's own threads compile and try out kernels for a script. Those loops are not the
  // script's steps.
  const auto device_ns_of = [&](const Loop& loop) {
    double ns = 0;
    for (const BeatId id : loop.beats) ns += device_ns[static_cast<size_t>(id)];
    return ns;
  };
  const bool has_script = std::ranges::any_of(
      process.beats, [&](const Beat& beat) { return is_of_script(beat, stacks); });
  double scripts_ns = 0;
  for (const Loop& loop : loops)
    scripts_ns += loop.site != nullptr && loop.site->is_script ? device_ns_of(loop) : 0;
  std::erase_if(loops, [&](const Loop& loop) {
    return (loop.site == nullptr || !loop.site->is_on_path()) &&
           (device_ns_of(loop) < scripts_ns ||
            (has_script && !loop.launches_kernels &&
             (loop.commands_per_step > 0 ||
              is_range_of_pool(process.beat(loop.clock), process, stacks))));
  });
  std::ranges::stable_sort(loops,
                           [](const Loop& a, const Loop& b) { return a.total_ns > b.total_ns; });
  return loops;
}

uint64_t set_up_ns_of(const Process& process, const StackTable& stacks) {
  uint64_t first_ns = UINT64_MAX;
  for (const Loop& loop : process.loops)
    first_ns = std::min(first_ns, loop.launches_kernels ? loop.start_ns : first_ns);
  uint64_t ns = 0;
  for (const HostSample& sample : process.samples.all) {
    if (first_ns == UINT64_MAX || sample.time_ns >= first_ns) break;
    const bool imports = std::ranges::any_of(stacks[sample.stack].frames, [](const Frame* frame) {
      return format::is_import_machinery(frame->file);
    });
    const bool waits = sample.is_blocked() && sample.api == ApiState::kOutside;
    if (sample.thread == process.pid && (imports || waits)) ns += sample.duration_ns;
  }
  return ns;
}

bool is_part_of(const Loop& loop, const Loop& other) {
  constexpr uint64_t kFew = 8;
  const auto rank = [](const Loop& each) {
    return std::pair(each.commands_per_step > 0,
                     each.site != nullptr && each.site->owner == CodeOwner::kUser);
  };
  const bool shares_line = is_same_line(loop.site, other.site);
  const auto is_halfway_in_other = [&](uint64_t from_ns) {
    const uint64_t middle_ns = std::midpoint(from_ns, loop.end_ns);
    return other.start_ns <= middle_ns && middle_ns <= other.end_ns;
  };
  if (is_halfway_in_other(loop.start_ns) || is_halfway_in_other(loop.warm_ns)) {
    const bool is_alongside = loop.total_ns / 2 + other.total_ns > other.end_ns - other.start_ns;
    const bool is_in_first_steps = loop.end_ns <= other.warm_ns && other.steps >= kFew;
    return rank(loop) < rank(other) ||
           (rank(loop) == rank(other) && &other != &loop &&
            (is_in_first_steps ||
             (((!rank(loop).first && is_alongside) || shares_line) && &other < &loop)));
  }
  return rank(loop) <= rank(other) && loop.warms_up(other);
}

}  // namespace gpuwhy::model
