#include "model/memory/floor.hpp"

#include <algorithm>
#include <utility>

namespace gpuwhy::model {
namespace {

// A tooth is one rise and fall of a sawtooth pattern. A garbage collector may let each tooth grow
// twice as long as the last.
constexpr double kLongestTooth = 2.5;
// A full ring buffer frees one block before it allocates the next.
constexpr double kNearlyAll = 0.85;
// An array that is copied to make it longer exists twice for a moment, in each of a few threads.
constexpr double kMostArrays = 8;

// A block that is far larger than the others, and is the first to be freed, was a temporary.
bool is_far_larger(int64_t block, const Mark& all) {
  return all.count > kMostArrays &&
         static_cast<double>(block) >
             std::max(kMostArrays / all.count, 1 - kNearlyAll) * static_cast<double>(all.amount);
}

int64_t let_go_by(const Floor& floor) {
  return floor.release.time_ns != 0 ? floor.top.amount - floor.release.amount : 0;
}

// Leaves out the stacks that held only temporaries. `last_ns` is the time of the last allocation by
// any of them.
std::vector<const Floor*> keepers(std::vector<const Floor*> parts, uint64_t last_ns) {
  // Memory that one stack freed while another went on allocating was not kept.
  std::erase_if(parts, [&](const Floor* part) {
    return part->marks.empty() ||
           (2 * let_go_by(*part) > part->top.amount && part->freed_ns < last_ns);
  });
  Mark all;
  uint64_t first_release_ns = UINT64_MAX;
  for (const Floor* part : parts) {
    all.amount += part->top.amount;
    all.count += part->top.count;
    if (part->release.time_ns != 0)
      first_release_ns = std::min(first_release_ns, part->release.time_ns);
  }
  std::erase_if(parts, [&](const Floor* part) {
    return part->marks.size() == 1 && part->freed_ns == first_release_ns &&
           is_far_larger(let_go_by(*part), all);
  });
  return parts;
}

}  // namespace

// A fall leaves a mark whatever the stride. If most marks come from falls, a longer stride would
// not make them rarer, so they are spread evenly instead.
void Floor::thin_out() {
  constexpr uint64_t kLongestStride = uint64_t{1} << 31U;
  const double spacing = 2 * (marks.back().acquired - marks.front().acquired) / kMostMarks;
  if (static_cast<double>(stride) <= spacing && stride < kLongestStride) {
    std::erase_if(marks, [index = 0](const Mark&) mutable { return index++ % 2 == 1; });
    stride *= 2;
  } else {
    const auto is_near = [&](const Mark& kept, const Mark& next) {
      return next.acquired <= kept.acquired + spacing;
    };
    marks.erase(std::unique(marks.begin(), marks.end() - 1, is_near), marks.end() - 1);
  }
  rises = 1;
}

void Floor::before_acquiring(const Mark& now, uint64_t commands) {
  // In a loop of commands, all that is allocated between two of them is one rise.
  const bool follows_command = std::exchange(commands_then, commands) != commands;
  steps += follows_command ? 1 : 0;
  const bool is_same_step = !follows_command && steps > 2;
  if (!marks.empty() &&
      (now.amount == marks.back().amount || (is_same_step && now.amount > marks.back().amount)))
    return;
  if (marks.empty() || now.amount > marks.back().amount) {
    if (rises++ % stride != 1 % stride && marks.size() > 1) marks.pop_back();
    marks.push_back(now);
    if (marks.size() > kMostMarks) thin_out();
    return;
  }
  const Mark peak = marks.back();
  Mark since;
  for (; !marks.empty() && marks.back().amount >= now.amount; marks.pop_back())
    since = marks.back();
  marks.push_back({since.time_ns, since.awake_ns, since.acquired, now.amount, now.count});
  rises = 1;
  // Ignore a small further fall just after a tooth, which may cut into a level that is as old as
  // the run.
  if (undone >= 3 && 4 * (peak.amount - now.amount) < undone_amount) return;
  const double length = peak.acquired - since.acquired + 1;
  if (2 * length >= undone) fall = now;
  if (length <= undone) return;
  undone = length;
  undone_amount = peak.amount - now.amount;
}

void Floor::after_giving_back(const Mark& now) {
  if (freed_ns == 0 && is_far_larger(top.amount - now.amount, top)) {
    while (marks.size() > 1 && marks.back().amount > now.amount) marks.pop_back();
    top.amount = now.amount;
    top.count = now.count;
    return;
  }
  if (freed_ns == 0 && top.count <= kMostArrays && !marks.empty() &&
      now.amount > marks.back().amount) {
    top.amount = now.amount;
    top.count = now.count;
  }
  freed_ns = now.time_ns;
  if (release.time_ns == 0 &&
      static_cast<double>(now.amount) < kNearlyAll * static_cast<double>(top.amount)) {
    release = now;
  }
  release.amount = now.amount;
}

Floor Floor::sum_of(const std::vector<const Floor*>& parts) {
  Floor sum;
  for (const Floor* part : parts) {
    if (part->top.time_ns >= sum.top.time_ns) sum.top = part->top;
  }
  std::vector<Mark> steps;
  int64_t most_released = 0;
  int64_t released = 0;
  for (const Floor* part : keepers(parts, sum.top.time_ns)) {
    const int64_t let_go = let_go_by(*part);
    released += let_go;
    if (let_go > most_released) {
      most_released = let_go;
      sum.release = part->release;
      sum.freed_ns = part->freed_ns;
    }
    const bool ends_in_a_tooth =
        part->top.acquired - part->fall.acquired < kLongestTooth * part->undone &&
        static_cast<double>(part->marks.back().amount - part->fall.amount) <=
            kLongestTooth * static_cast<double>(part->undone_amount);
    if (ends_in_a_tooth && part->undone_amount > sum.undone_amount) {
      sum.fall = part->fall;
      sum.undone_amount = part->undone_amount;
    }
    Mark before;
    for (size_t index = 0; index <= part->marks.size(); ++index) {
      const bool is_top = index == part->marks.size();
      const Mark& mark = is_top ? part->top : part->marks[index];
      if (ends_in_a_tooth && mark.time_ns >= part->fall.time_ns) break;
      const Mark& when = is_top ? before : mark;  // it has not risen since
      steps.push_back({when.time_ns, when.awake_ns, mark.acquired - before.acquired,
                       mark.amount - before.amount, mark.count - before.count});
      before = mark;
    }
  }
  std::ranges::stable_sort(steps,
                           [](const Mark& a, const Mark& b) { return a.time_ns < b.time_ns; });
  Mark held;
  for (const Mark& step : steps) {
    held = {step.time_ns, step.awake_ns, held.acquired + step.acquired, held.amount + step.amount,
            held.count + step.count};
    if (step.amount > 0 || sum.marks.empty()) sum.marks.push_back(held);
  }
  // The other stacks' last rises may be of the same tooth.
  const auto late = std::ranges::partition_point(
      sum.marks, [&](const Mark& mark) { return mark.time_ns < sum.fall.time_ns; });
  if (late != sum.marks.begin() && late != sum.marks.end()) {
    if (static_cast<double>(held.amount - late[-1].amount) >
        kLongestTooth * static_cast<double>(sum.undone_amount)) {
      sum.fall = {};
    } else {
      held = sum.marks.erase(late, sum.marks.end())[-1];
    }
  }
  sum.top = {sum.top.time_ns, sum.top.awake_ns, held.acquired, held.amount, held.count};
  sum.release.amount = held.amount - released;
  return sum;
}

}  // namespace gpuwhy::model
