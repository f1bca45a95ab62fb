#include "model/track/work_log.hpp"

#include <bit>

#include "model/count.hpp"

namespace gpuwhy::model {

// Large transfers are always timed and small ones are not, so each size is estimated apart.
WorkLog::Key WorkLog::key_of(CommandKind kind, NameId kernel, uint64_t bytes) {
  return {kind, kind == CommandKind::kKernel ? static_cast<uint32_t>(kernel)
                                             : static_cast<uint32_t>(std::bit_width(bytes))};
}

uint32_t WorkLog::source_for(const Command& command, const Caller& caller) {
  const Key key = key_of(command.kind, command.kernel, command.bytes);
  const auto [entry, added] = source_ids_.try_emplace(
      {caller.stack, key, caller.context, command.is_pageable}, sources_.size());
  if (!added) return entry->second;
  const auto [work, is_new_work] =
      work_ids_.try_emplace({key, caller.is_shown()}, process_.work.size());
  if (is_new_work) {
    process_.work.push_back(
        {.kind = command.kind,
         .api = caller.function.api,
         .name = command.kind == CommandKind::kKernel ? objects_.text_of(command.kernel) : "",
         .is_shown = caller.is_shown(),
         .device = objects_.device_of(command.queue)});
  }
  const auto symbol = symbols_.try_emplace(
      {stacks_[caller.stack].source_hash, key_of(command.kind, command.kernel, 0)},
      symbols_.size());
  sources_.push_back(
      {{caller.stack, work->second, command.is_pageable}, caller.context, symbol.first->second});
  return entry->second;
}

WorkLog::Ticket WorkLog::count(const Command& command, const Caller& caller) {
  const Ticket ticket{source_for(command, caller), caller.start_ns(), trace_.next_number()};
  Source& source = sources_[ticket.source];
  Work& work = process_.work[source.site.work];
  ++source.site.calls;
  ++work.calls;
  source.site.bytes += command.bytes;
  work.bytes += command.bytes;
  source.site.call_ns += caller.call_ns;

  Epoch& now = process_.history.now();
  if (command.kind == CommandKind::kKernel) {
    ++now.launches;
    process_.profile.launches_while_paused += scope_.is_paused() ? 1 : 0;
  }
  if (command.kind != CommandKind::kOther) {
    ++now.commands;
    process_.pattern.add(caller.thread, source.symbol);
  }
  if (trace_.is_wanted() && caller.is_shown()) {
    trace_.add({ticket.enqueue_ns, command.bytes, command.queue, caller.thread, ticket.source,
                source.site.work, caller.stack, caller.context, command.is_timed});
  }
  return ticket;
}

void WorkLog::time(const Ticket& ticket, DeviceSpan span) {
  constexpr uint64_t kLongestNs = uint64_t{1} << 56U;  // a damaged record must not overflow a sum
  const uint64_t latency_ns =
      std::min(span.start_ns - std::min(span.start_ns, ticket.enqueue_ns), kLongestNs);
  span = {ticket.enqueue_ns + latency_ns, std::min(span.duration_ns, kLongestNs)};
  Source& source = sources_[ticket.source];
  Work& work = process_.work[source.site.work];
  ++source.timed;
  source.timed_ns += span.duration_ns;
  work.latency_ns += latency_ns;
  uint64_t& finished_ns = process_.history.at(ticket.enqueue_ns).finished_ns;
  finished_ns = std::max(finished_ns, span.start_ns + span.duration_ns);
  if (!work.is_shown) {
    return timeline_.add(Timeline::Activity::kOtherWork, span.start_ns,
                         span.start_ns + span.duration_ns);
  }
  if (trace_.is_wanted()) trace_.time(ticket.number, ticket.source, span);
  if (work.kind == CommandKind::kOther) return;
  timeline_.add(work.kind == CommandKind::kKernel ? Timeline::Activity::kKernel
                                                  : Timeline::Activity::kTransfer,
                span.start_ns, span.start_ns + span.duration_ns);
}

void WorkLog::note_unseen_work(bool pending) {
  if (pending ? unseen_pending_++ == 0 : --unseen_pending_ == 0) {
    timeline_.set_other_work(process_.history.now().time_ns, pending);
  }
}

void WorkLog::start_afresh() {
  for (Work& work : process_.work) work.is_shown = false;
  for (const auto& [key, index] : std::exchange(work_ids_, {})) {
    const auto [hidden, added] = work_ids_.try_emplace({key.first, false}, index);
    if (!added) process_.work[hidden->second].calls += std::exchange(process_.work[index].calls, 0);
  }
  if (unseen_pending_ > 0) timeline_.set_other_work(process_.history.now().time_ns, true);
}

// What a work's estimate adds to its measured time goes to the untimed commands of its sources, by
// how long the timed ones of each took.
void WorkLog::share_out_times() {
  const auto weight_of = [&](const Source& source) {
    const WorkTimes& times = process_.work[source.site.work].times;
    const double usual_ns = static_cast<double>(times.measured_ns()) /
                            std::max(1.0, static_cast<double>(times.timed()));
    const double each_ns =
        (static_cast<double>(source.timed_ns) + usual_ns) / static_cast<double>(source.timed + 1);
    return each_ns *
           static_cast<double>(source.site.calls -
                               std::min(source.site.calls, source.timed + source.pending));
  };
  std::vector<double> weights(process_.work.size());
  for (const Source& source : sources_) weights[source.site.work] += weight_of(source);
  for (Source& source : sources_) {
    const WorkTimes& times = process_.work[source.site.work].times;
    const double share =
        weights[source.site.work] > 0 ? weight_of(source) / weights[source.site.work] : 0;
    source.site.device_ns =
        source.timed_ns +
        to_count(share * static_cast<double>(times.total_ns() - times.measured_ns()));
  }
}

void WorkLog::finish() {
  trace_.finish();
  share_out_times();
  Profile& profile = process_.profile;
  std::map<std::tuple<StackId, uint32_t, bool>, size_t> sites;
  for (const Source& source : sources_) {
    const CommandSite& site = source.site;
    const Work& work = process_.work[site.work];
    if (!work.is_shown || work.kind == CommandKind::kOther) continue;
    for (const uint32_t index : scope_.ranges_in(source.context)) {
      Range& range = profile.ranges[index];
      (work.kind == CommandKind::kKernel ? range.launches : range.transfers) += site.calls;
      range.device_ns += site.device_ns;
      range.estimated |= source.timed < site.calls;
    }
    const auto [entry, added] =
        sites.try_emplace({site.stack, site.work, site.is_pageable}, profile.sites.size());
    if (added) profile.sites.push_back({site.stack, site.work, site.is_pageable});
    for (uint64_t CommandSite::*field :
         {&CommandSite::calls, &CommandSite::bytes, &CommandSite::call_ns, &CommandSite::device_ns,
          &CommandSite::replayed}) {
      profile.sites[entry->second].*field += site.*field;
    }
    profile.sites[entry->second].largest.keep_larger(site.largest);
  }
}

std::optional<uint32_t> WorkLog::source_beside(uint32_t other, const Command& command) const {
  const Source& known = sources_[other];
  for (const bool is_pageable : {known.site.is_pageable, !known.site.is_pageable}) {
    const auto source =
        source_ids_.find({known.site.stack, key_of(command.kind, command.kernel, command.bytes),
                          known.context, is_pageable});
    if (source != source_ids_.end()) return source->second;
  }
  return std::nullopt;
}

std::optional<uint32_t> WorkLog::shown_work(const Command& command) const {
  const auto work = work_ids_.find({key_of(command.kind, command.kernel, command.bytes), true});
  return work != work_ids_.end() ? std::optional(work->second) : std::nullopt;
}

uint64_t WorkLog::launches_of(NameId kernel) const {
  uint64_t launches = 0;
  for (const bool is_shown : {false, true}) {
    const auto work = work_ids_.find({key_of(CommandKind::kKernel, kernel, 0), is_shown});
    launches += work != work_ids_.end() ? process_.work[work->second].calls : 0;
  }
  return launches;
}

uint64_t WorkLog::launches_of(NameId kernel, StackId stack) const {
  const Key key = key_of(CommandKind::kKernel, kernel, 0);
  uint64_t launches = 0;
  for (auto source = source_ids_.lower_bound({stack, key, {}, false});
       source != source_ids_.end() && get<StackId>(source->first) == stack &&
       get<Key>(source->first) == key;
       ++source) {
    launches += sources_[source->second].site.calls;
  }
  return launches;
}

}  // namespace gpuwhy::model
