#include "model/track/queues.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/track/shares.hpp"

namespace gpuwhy::model {
namespace {

using format::Command;

// Who is behind a peak is listed afresh only when the peak has grown by this part.
constexpr uint64_t kListingStep = 32;
// Less than this for each command is noise, or a driver that keeps its commands outside the heap.
constexpr double kMinHeapBytesPerCommand = 64;

}  // namespace

std::pair<NameId, uint32_t> Queues::enqueue(const Command& command, const Caller& caller) {
  const NameId name = objects_.hold(command.operands, caller.stack, scratch_);
  const bool is_timed = (command.flags & Command::kTimed) != 0;
  const WorkLog::Ticket ticket =
      log_.count({command.kind, name, command.bytes, command.operands.queue, is_timed,
                  objects_.is_pageable(command)},
                 caller);
  const uint32_t index = ticket.source;
  ++log_.sources()[index].pending;
  Epoch& now = process_.history.now();
  ++now.pending_change;

  Queue& queue = queues_[command.operands.queue];
  queue.out_of_order = (command.flags & Command::kOutOfOrder) != 0;
  for (const BufferId buffer : scratch_) queue.buffers.push_back(buffer);
  const bool is_unseen = !is_timed && !caller.is_shown();
  if (is_unseen) log_.note_unseen_work(true);
  queue.commands.push_back({command.number << 1U | (is_unseen ? 1U : 0U), index,
                            queue.buffers_dropped + static_cast<uint32_t>(queue.buffers.size())});
  if (is_timed) queue.awaiting_times[command.number] = ticket;
  const bool is_blocking = (command.flags & Command::kBlocking) != 0;
  note_pending(queue, is_blocking);
  if (is_blocking) retire_one(queue, command.number, now);
  return {name, index};
}

Queues::Mark Queues::mark_now() const {
  return {pending_, host_.driver_small_bytes(),
          host_.rss_bytes() - host_.program_bytes() -
              static_cast<int64_t>(objects_.device_bytes_on_host())};
}

void Queues::note_pending(Queue& queue, bool is_blocking) {
  if (std::exchange(queue.waited, false)) {
    if (2 * std::exchange(queue.peak_since_wait, queue.pending) >= queue.peak) ++queue.repeats;
  }
  queue.peak_since_wait = std::max(queue.peak_since_wait, ++queue.pending);
  if (queue.pending > queue.peak) {
    queue.peak = queue.pending;
    // The waits so far bounded nothing, if the backlog has doubled in spite of them.
    if (std::has_single_bit(queue.peak)) queue.repeats = 0;
  }

  if (std::has_single_bit(++pending_)) marks_[std::countr_zero(pending_)] = mark_now();
  if (pending_ <= process_.backlog.peak_pending) return;
  process_.backlog.peak_pending = pending_;
  // A blocking command is recorded as it returns, when the driver has begun to free the others.
  if (!is_blocking) {
    // Measuring over the later part of the climb leaves out what the first launch cost, such as a
    // compiler's memory.
    peak_mark_ = mark_now();
    base_mark_ = marks_[std::bit_width(pending_ / 8)];
  }
  if (pending_ >= next_listing_pending_) {
    next_listing_pending_ = pending_ + pending_ / kListingStep;
    Shares enqueues;
    for (const WorkLog::Source& source : log_.sources()) {
      if (source.pending > 0) enqueues.add(source.site.stack, source.pending, 0);
    }
    process_.backlog.enqueues = enqueues.largest_first();
  }
}

void Queues::check_deferred() {
  DeferredMemory& worst = process_.deferred;
  const uint64_t bytes = objects_.deferred_bytes();
  if (bytes <= worst.peak_bytes) return;
  if (bytes >= next_listing_deferred_bytes_) {
    next_listing_deferred_bytes_ = bytes + bytes / kListingStep;
    worst = objects_.deferred_now();
  }
  worst.peak_bytes = bytes;
  worst.buffers = objects_.deferred_buffers();
  worst.pending = pending_;
}

void Queues::retire(Queue& queue, size_t index, Epoch& when) {
  Pending& command = queue.commands[index];
  if (command.source == Pending::kFinished) return;
  WorkLog::Source& source = log_.sources()[std::exchange(command.source, Pending::kFinished)];
  if (command.is_unseen()) log_.note_unseen_work(false);
  --source.pending;
  --queue.pending;
  --pending_;
  --when.pending_change;
  process_.work[source.site.work].times.count_finished();
  const uint32_t first = index == 0 ? queue.buffers_dropped : queue.commands[index - 1].buffers_end;
  for (uint32_t at = first; at != command.buffers_end; ++at) {
    objects_.let_go(queue.buffers[at - queue.buffers_dropped]);
  }
}

void Queues::drop_finished(Queue& queue) {
  while (!queue.commands.empty() && queue.commands.front().source == Pending::kFinished) {
    for (; queue.buffers_dropped != queue.commands.front().buffers_end; ++queue.buffers_dropped) {
      queue.buffers.pop_front();
    }
    queue.commands.pop_front();
  }
}

void Queues::retire_one(Queue& queue, uint64_t number, Epoch& when) {
  const auto found =
      std::partition_point(queue.commands.begin(), queue.commands.end(),
                           [&](const Pending& command) { return command.number() < number; });
  if (found == queue.commands.end() || found->number() != number) return;
  retire(queue, static_cast<size_t>(found - queue.commands.begin()), when);
  drop_finished(queue);
}

void Queues::retire_through(Queue& queue, uint64_t number, Epoch& when) {
  while (!queue.commands.empty() && queue.commands.front().number() <= number) {
    retire(queue, 0, when);
    drop_finished(queue);
  }
}

void Queues::retire_as_ordered(Queue& queue, uint64_t number, Epoch& when) {
  queue.out_of_order ? retire_one(queue, number, when) : retire_through(queue, number, when);
}

void Queues::complete(const format::Completion& completion) {
  Queue& queue = queues_[completion.queue];
  const auto timed = queue.awaiting_times.extract(completion.number);
  const bool has_times = timed && completion.timed;
  // A program that is blocked learns of many ends at once, long after some of them.
  Epoch& when = has_times ? process_.history.at(timed.mapped().enqueue_ns + completion.latency_ns +
                                                completion.duration_ns)
                          : process_.history.now();
  retire_as_ordered(queue, completion.number, when);
  if (!has_times) return;
  const WorkLog::Ticket& ticket = timed.mapped();
  log_.work_of(ticket.source).times.add_time(completion.duration_ns);
  // The driver counts the latency from somewhere inside the call, so this start is a little early.
  const uint64_t start_ns = std::max(ticket.enqueue_ns + completion.latency_ns,
                                     queue.out_of_order ? 0 : queue.last_end_ns);
  queue.last_end_ns = start_ns + completion.duration_ns;
  log_.time(ticket, {start_ns, completion.duration_ns});
}

void Queues::drain(const format::QueueDone& record) {
  Queue& queue = queues_[record.queue];
  retire_through(queue, record.number, process_.history.now());
  queue.waited |= record.waited;
}

void Queues::observe(CommandRef command) {
  Queue& queue = queues_[command.queue];
  retire_as_ordered(queue, command.number, process_.history.now());
  queue.waited = true;
}

void Queues::finish() {
  Backlog& backlog = process_.backlog;
  if (peak_mark_.pending > base_mark_.pending) {
    const auto commands = static_cast<double>(peak_mark_.pending - base_mark_.pending);
    const double in_heap =
        static_cast<double>(peak_mark_.driver_bytes - base_mark_.driver_bytes) / commands;
    const double in_rss =
        static_cast<double>(peak_mark_.other_bytes - base_mark_.other_bytes) / commands;
    backlog.bytes_per_command =
        in_heap >= kMinHeapBytesPerCommand ? in_heap : std::max(in_rss, 0.0);
  }
  const auto longest =
      std::max_element(queues_.begin(), queues_.end(),
                       [](const auto& a, const auto& b) { return a.second.peak < b.second.peak; });
  if (longest != queues_.end()) backlog.repeats = longest->second.repeats;
}

}  // namespace gpuwhy::model
