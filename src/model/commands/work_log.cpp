#include "model/commands/work_log.hpp"

#include <bit>

#include "model/count.hpp"

namespace gpuwhy::model {

WorkLog::WorkLog(Process& process, Live& live, Ledger& ledger, Beats& beats, const Handles& handles,
                 const Scope& scope, Timeline& timeline, CommandTrace& trace)
    : process_(process),
      ledger_(ledger),
      beats_(beats),
      handles_(handles),
      scope_(scope),
      timeline_(timeline),
      trace_(trace),
      unseen_pending_(live.unseen_pending),
      sources_(live.sources) {
  index();
}

void WorkLog::index() {
  source_ids_.clear();
  last_found_.forget();
  work_ids_.clear();
  for (uint32_t id = 0; id < sources_.size(); ++id) {
    const CommandSite& site = sources_[id].site;
    const Work& work = process_.work[site.work];
    const Key key = key_of(work.kind, work.device, work.detail);
    source_ids_.try_emplace({site.stack, key, sources_[id].context, site.is_pageable}, id);
    work_ids_.try_emplace({key, work.is_shown}, site.work);
  }
}

// Large transfers are always timed and small ones are not, so each size is estimated apart.
WorkLog::Key WorkLog::key_of(const Command& command) {
  return key_of(command.kind, command.device,
                command.kind == CommandKind::kKernel
                    ? static_cast<uint32_t>(command.kernel)
                    : static_cast<uint32_t>(std::bit_width(command.bytes)));
}

Work* WorkLog::work_of(NameId kernel) {
  Work* found = nullptr;
  for (Work& work : process_.work) {
    if (work.kind != CommandKind::kKernel || work.detail != static_cast<uint32_t>(kernel)) continue;
    if (found == nullptr || work.is_shown) found = &work;
  }
  return found;
}

uint32_t WorkLog::source_for(const Command& command, const Caller& caller) {
  const Key key = key_of(command);
  const SourceKey whole{caller.stack, key, caller.context, command.is_pageable};
  if (const uint32_t* known =
          last_found_.find(source_ids_, whole, static_cast<uint64_t>(caller.stack)))
    return *known;
  const auto [work, is_new_work] =
      work_ids_.try_emplace({key, caller.is_shown()}, process_.work.size());
  if (is_new_work) {
    process_.work.push_back(
        {.kind = command.kind,
         .api = caller.function.api,
         .name = command.kind == CommandKind::kKernel ? handles_.text_of(command.kernel) : "",
         .is_shown = caller.is_shown(),
         .device = command.device,
         .detail = static_cast<uint32_t>(key.second)});
  }
  // A graph or a list is one beat, however many commands it has.
  BeatId beat = command.is_further ? last_beat_ : BeatId::kNone;
  if (!command.is_further && command.kind != CommandKind::kOther) {
    const auto [kind, detail] = beat_of(process_.work[work->second]);
    beat = beats_.beat_for(caller.stack, kind, detail);
  }
  sources_.push_back({{caller.stack, work->second, command.is_pageable}, caller.context, beat});
  return source_ids_[whole] = static_cast<uint32_t>(sources_.size() - 1);
}

Ticket WorkLog::count(const Command& command, const Caller& caller) {
  const Ticket ticket{source_for(command, caller), caller.start_ns(), trace_.next_number()};
  Source& source = sources_[ticket.source];
  Work& work = process_.work[source.site.work];
  ++source.site.calls;
  ++work.calls;
  source.site.bytes += command.bytes;
  work.bytes += command.bytes;
  source.site.call_ns += command.is_further ? 0 : caller.call_ns;

  Epoch& now = ledger_.now();
  if (command.kind == CommandKind::kKernel) {
    ++now.launches;
    process_.profile.launches_while_paused += scope_.is_paused() ? 1 : 0;
  }
  now.commands += command.kind != CommandKind::kOther ? 1 : 0;
  if (!command.is_further) beats_.strike(last_beat_ = source.beat, caller);
  if (trace_.is_wanted() && caller.is_shown()) {
    trace_.add({ticket.enqueue_ns, command.bytes, command.queue, caller.thread, ticket.source,
                source.site.work, caller.stack, caller.context, command.is_timed});
  }
  return ticket;
}

void WorkLog::count_copy_at_creation(uint64_t bytes, const Caller& caller) {
  if (!caller.is_shown()) return;
  const auto [id, is_new] = work_ids_.try_emplace(
      {key_of(CommandKind::kHostToDevice, 0, Work::kOfCreation), true}, process_.work.size());
  if (is_new)
    process_.work.push_back({.kind = CommandKind::kHostToDevice,
                             .api = caller.function.api,
                             .detail = Work::kOfCreation});
  ++process_.work[id->second].calls;
  process_.work[id->second].bytes += bytes;
  if (trace_.is_wanted())
    trace_.add({caller.start_ns(), bytes, Handle::kNone, caller.thread, 0, id->second, caller.stack,
                caller.context, false});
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
  beats_.time(source.beat, span);
  work.latency_ns += latency_ns;
  if (work.kind != CommandKind::kOther)
    timeline_.note_start(ticket.enqueue_ns, span.start_ns, span.start_ns + span.duration_ns);
  if (!work.is_shown) {
    return timeline_.add(Timeline::Activity::kOtherWork, span.start_ns,
                         span.start_ns + span.duration_ns);
  }
  if (trace_.is_wanted() && !process_.is_timed_by_events())
    trace_.time(ticket.number, ticket.source, span);
  if (work.kind == CommandKind::kOther) return;
  timeline_.add(work.kind == CommandKind::kKernel ? Timeline::Activity::kKernel
                                                  : Timeline::Activity::kTransfer,
                span.start_ns, span.start_ns + span.duration_ns);
}

void WorkLog::note_unseen_work(bool pending) {
  if (pending ? unseen_pending_++ == 0 : --unseen_pending_ == 0) {
    timeline_.set_other_work(ledger_.now().time_ns, pending);
  }
}

void WorkLog::start_afresh() {
  for (Work& work : process_.work) work.is_shown = false;
  for (Source& source : sources_) source.context = ContextId::kOutOfView;
  index();
  if (unseen_pending_ > 0) timeline_.set_other_work(ledger_.now().time_ns, true);
}

// A Work's estimated time beyond its measured time is divided among the untimed commands of its
// sources, weighted by how long each source's timed commands took.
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

void WorkLog::drop_kernel_times() {
  for (CommandSite& site : process_.profile.sites) {
    if (process_.work[site.work].kind == CommandKind::kKernel) site.device_ns = 0;
  }
  for (Work& work : process_.work) {
    if (work.kind != CommandKind::kKernel) continue;
    work.times = {};
    work.times.count_finished(work.calls);
    work.latency_ns = 0;
  }
  process_.profile.split.estimated = true;
}

std::optional<uint32_t> WorkLog::source_beside(uint32_t other, Command command) const {
  const Source& known = sources_[other];
  command.device = process_.work[known.site.work].device;
  for (const bool is_pageable : {known.site.is_pageable, !known.site.is_pageable}) {
    const auto source =
        source_ids_.find({known.site.stack, key_of(command), known.context, is_pageable});
    if (source != source_ids_.end()) return source->second;
  }
  return std::nullopt;
}

std::optional<uint32_t> WorkLog::shown_work(const Command& command) const {
  const auto work = work_ids_.find({key_of(command), true});
  return work != work_ids_.end() ? std::optional(work->second) : std::nullopt;
}

uint64_t WorkLog::launches_of(std::string_view kernel, std::optional<StackId> stack) const {
  uint64_t launches = 0;
  for (const Source& source : sources_) {
    if (kernel.empty()) break;
    const bool counts = process_.work[source.site.work].name == kernel &&
                        stack.value_or(source.site.stack) == source.site.stack;
    launches += counts ? source.site.calls : 0;
  }
  return launches;
}

std::vector<double> WorkLog::device_ns_by_beat() const {
  std::vector<double> device_ns(process_.beats.size());
  for (const Source& source : sources_) {
    device_ns[static_cast<size_t>(source.beat)] +=
        static_cast<double>(source.site.device_ns) / process_.profile.overlap;
  }
  return device_ns;
}

}  // namespace gpuwhy::model
