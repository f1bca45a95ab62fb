#include "model/track/scope.hpp"

#include <algorithm>
#include <utility>

namespace gpuwhy::model {
namespace {

using format::Marker;

// Programs put a step's number in a name, and forget to end ranges.
constexpr size_t kMaxNames = 20'000;
constexpr size_t kMaxDepth = 64;

}  // namespace

Scope::Scope(Process& process, const View& view, Timeline& timeline)
    : process_(process), profile_(process.profile), view_(view), timeline_(timeline) {
  context_ids_[{}] = ContextId::kNoRange;
  contexts_.resize(2);
  profile_.was_collecting = true;
  changed(0);
}

void Scope::changed(uint64_t time_ns) {
  ++version_;
  timeline_.set_in_view(time_ns, !paused_ && (!view_.is_narrowed() || chosen_open_ > 0));
}

void Scope::add(const format::Steer& record, uint64_t time_ns) {
  const bool pauses = record.state != format::Collection::kOn;
  profile_.was_stopped |= record.state == format::Collection::kStopped;
  if (pauses) profile_.last_pauser = record.by;
  if (pauses == paused_) return;
  if (pauses && record.by == format::Steerer::kStart) {
    time_ns = 0;
    profile_.was_collecting = false;
  }
  if (!pauses) {
    profile_.paused_ns += time_ns - paused_since_ns_;
    profile_.was_collecting = true;
  }
  paused_ = pauses;
  paused_since_ns_ = time_ns;
  changed(time_ns);
}

uint32_t Scope::range_for(const Marker& record) {
  const bool is_mark = record.kind == Marker::kMark;
  const auto known = range_ids_.find(std::tuple(record.domain, record.name, is_mark));
  if (known != range_ids_.end()) return known->second;
  Range range{std::string(record.domain), std::string(record.name), is_mark};
  if (range_ids_.size() >= kMaxNames && !range.is_called(view_.range) &&
      !range.is_called(view_.iteration)) {
    range = {"", "(other names)", is_mark};
  }
  const auto [entry, added] =
      range_ids_.try_emplace({range.domain, range.name, is_mark}, profile_.ranges.size());
  if (added) profile_.ranges.push_back(std::move(range));
  return entry->second;
}

// A range that is started, not pushed, covers every thread that was not inside such a one of its
// own.
std::vector<uint32_t> Scope::open_around(uint32_t lane) const {
  std::vector<uint32_t> started;  // the latest first
  size_t kept = 0;
  size_t seen = 0;
  for (auto entry = started_.rbegin(); entry != started_.rend() && ++seen <= kMaxDepth; ++entry) {
    if (entry->second.lane == lane) started.resize(kept++);
    started.push_back(entry->second.range);
  }
  std::vector<uint32_t> ranges;
  const auto add = [&](uint32_t range) {
    if (std::find(ranges.begin(), ranges.end(), range) == ranges.end()) ranges.push_back(range);
  };
  std::for_each(started.rbegin(), started.rend(), add);
  const std::vector<Open>& pushed = lanes_[lane].pushed;
  for (size_t i = pushed.size() - std::min(pushed.size(), kMaxDepth); i < pushed.size(); ++i) {
    add(pushed[i].range);
  }
  return ranges;
}

bool Scope::includes_chosen(const std::vector<uint32_t>& ranges) const {
  if (view_.region != 0) return chosen_open_ > 0;  // which covers every thread
  return view_.range.empty() || std::any_of(ranges.begin(), ranges.end(), [&](uint32_t range) {
           return profile_.ranges[range].is_called(view_.range);
         });
}

void Scope::refresh(uint32_t lane) {
  if (lane >= lanes_.size()) lanes_.resize(lane + 1);
  lanes_[lane].version = version_;
  std::vector<uint32_t> ranges = open_around(lane);
  if (paused_ || !includes_chosen(ranges)) {
    lanes_[lane].context = ContextId::kOutOfView;
    return;
  }
  const auto [entry, added] =
      context_ids_.try_emplace(std::move(ranges), static_cast<ContextId>(contexts_.size()));
  if (added) contexts_.push_back(entry->first);
  lanes_[lane].context = entry->second;
}

Scope::Open Scope::open(uint32_t lane, const Marker& record, uint64_t time_ns) {
  const uint32_t range = range_for(record);
  if (profile_.ranges[range].is_called(view_.iteration)) {
    process_.iteration_range = view_.iteration;
    ++process_.history.now().iterations;
  }
  const bool is_region =
      record.kind == Marker::kStart && view_.region != 0 && record.id == view_.region;
  if (is_region) process_.region = record.name;
  const bool is_chosen = is_region || profile_.ranges[range].is_called(view_.range);
  chosen_open_ += is_chosen ? 1 : 0;
  const std::vector<Open>& pushed = lanes_[lane].pushed;
  const auto recent = pushed.end() - static_cast<ptrdiff_t>(std::min(pushed.size(), kMaxDepth));
  return {range,
          lane,
          clock_at(time_ns),
          paused_,
          is_chosen || !view_.is_narrowed() || includes_chosen(open_around(lane)),
          record.kind == Marker::kPush &&
              std::any_of(recent, pushed.end(),
                          [&](const Open& outer) { return outer.range == range; }),
          time_ns - (record.kind == Marker::kPast ? std::min(record.id, time_ns) : 0),
          lanes_[lane].thread,
          record.kind == Marker::kPush ? std::optional(static_cast<uint32_t>(pushed.size()))
                                       : std::nullopt,
          is_chosen};
}

// One that began while paused counts if collection was on for any of it.
void Scope::close(const Open& open, uint64_t time_ns) {
  Range& range = profile_.ranges[open.range];
  chosen_open_ -= open.is_chosen ? 1 : 0;
  const uint64_t duration_ns = clock_at(time_ns) - std::min(clock_at(time_ns), open.start_ns);
  if (!open.is_in_chosen || (open.began_paused && duration_ns == 0)) return;
  ++range.calls;
  range.total_ns += open.is_recursive ? 0 : duration_ns;
  if (view_.on_range) {
    view_.on_range({process_, open.real_start_ns, time_ns, open.thread, open.range, open.depth});
  }
}

void Scope::pop(uint32_t lane, std::string_view domain, uint64_t time_ns) {
  std::vector<Open>& pushed = lanes_[lane].pushed;
  const auto deepest = pushed.rbegin() + static_cast<ptrdiff_t>(std::min(pushed.size(), kMaxDepth));
  const auto last = std::find_if(pushed.rbegin(), deepest, [&](const Open& open) {
    const Range& range = profile_.ranges[open.range];
    return range.domain == domain || range.name == "(other names)";
  });
  if (last == deepest) {
    ++profile_.unmatched_ends;
    return;
  }
  close(*last, time_ns);
  pushed.erase(std::next(last).base());
}

void Scope::add(uint32_t lane, const Marker& record, uint64_t time_ns) {
  if (lane >= lanes_.size()) lanes_.resize(lane + 1);
  switch (record.kind) {
    case Marker::kPush: lanes_[lane].pushed.push_back(open(lane, record, time_ns)); break;
    case Marker::kPop: pop(lane, record.domain, time_ns); break;
    case Marker::kStart:  // ITT ignores the start of a frame that is open.
      if (started_ids_.try_emplace(record.id, version_).second) {
        started_.emplace(version_, open(lane, record, time_ns));
        if (view_.on_region && record.domain == format::kRegionDomain)
          view_.on_region(record.id, true);
      }
      break;
    case Marker::kEnd:
      if (const auto id = started_ids_.extract(record.id)) {
        close(started_.extract(id.mapped()).mapped(), time_ns);
        if (view_.on_region) view_.on_region(record.id, false);
      } else {
        ++profile_.unmatched_ends;
      }
      break;
    case Marker::kMark:
    case Marker::kPast: {
      const Open instant = open(lane, record, time_ns);
      close(instant, time_ns);
      if (instant.is_in_chosen && !paused_) profile_.ranges[instant.range].total_ns += record.id;
      break;
    }
    case Marker::kThreadName:
      profile_.thread_names[static_cast<uint32_t>(record.id)] = record.name;
      break;
    default: break;
  }
  changed(time_ns);
}

void Scope::start_thread(uint32_t lane, uint32_t thread, uint64_t time_ns) {
  end_thread(lane, time_ns);
  if (lane >= lanes_.size()) lanes_.resize(lane + 1);
  lanes_[lane].thread = thread;
}

void Scope::end_thread(uint32_t lane, uint64_t time_ns) {
  if (lane >= lanes_.size() || lanes_[lane].pushed.empty()) return;
  for (const Open& open : std::exchange(lanes_[lane].pushed, {})) close(open, time_ns);
  changed(time_ns);
}

// Later calls get new contexts, so that none is counted together with an earlier one.
void Scope::start_afresh(uint64_t time_ns) {
  context_ids_.clear();
  for (Range& range : profile_.ranges) range.calls = range.total_ns = 0;
  const auto reopen = [&](Open& open, bool is_inside_chosen) {
    open.is_chosen = profile_.ranges[open.range].is_called(view_.range);
    open.is_in_chosen = open.is_chosen || is_inside_chosen;
    open.start_ns = clock_at(time_ns);
    chosen_open_ += open.is_chosen ? 1 : 0;
    return open.is_in_chosen;
  };
  bool is_in_started = false;
  for (auto& entry : started_) is_in_started = reopen(entry.second, is_in_started);
  for (Lane& lane : lanes_) {
    bool is_inside = is_in_started;
    for (Open& open : lane.pushed) is_inside = reopen(open, is_inside);
  }
  changed(time_ns);
}

void Scope::finish(uint64_t time_ns) {
  for (uint32_t lane = 0; lane < lanes_.size(); ++lane) end_thread(lane, time_ns);
  for (const auto& entry : started_) close(entry.second, time_ns);
  if (paused_) profile_.paused_ns += time_ns - std::min(time_ns, paused_since_ns_);
}

}  // namespace gpuwhy::model
