#include "model/commands/queues.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/track/shares.hpp"

namespace gpuwhy::model {
namespace {

using format::Command;
using Pending = Live::Pending;

// The stacks responsible for a peak are listed again only when the peak has grown by
// 1/kListingStep.
constexpr uint64_t kListingStep = 32;
// Less than this for each command is noise, or a driver that keeps its commands outside the heap.
constexpr double kMinHeapBytesPerCommand = 64;

std::optional<size_t> index_of_pending(const Live::Queue& queue, uint64_t number) {
  const auto found = std::ranges::partition_point(
      queue.commands, [&](const Pending& command) { return command.key / 2 < number; });
  if (found == queue.commands.end() || found->key / 2 != number ||
      found->source == Pending::kFinished)
    return std::nullopt;
  return found - queue.commands.begin();
}

}  // namespace

Live::Queue& Queues::queue_of(Handle handle) {
  Queue* known = last_found_.find(live_.all, handle, format::address_of(handle));
  return known != nullptr ? *known : live_.all[handle];
}

void Queues::enqueue(const Command& command, const Ticket& ticket,
                     const std::vector<Block*>& blocks, const Caller& caller) {
  const bool is_timed = (command.flags & Command::kTimed) != 0;
  const uint32_t index = ticket.source;
  ++log_.sources()[index].pending;
  Epoch& now = ledger_.now();
  ++now.pending_change;

  Queue& queue = queue_of(command.operands.queue);
  queue.out_of_order = (command.flags & Command::kOutOfOrder) != 0;
  for (Block* block : blocks) {
    Blocks::hold(*block, caller.stack);
    queue.blocks.push_back(BlockTable::place_of(block->id));
  }
  const bool is_unseen = !is_timed && !caller.is_shown();
  if (is_unseen) log_.note_unseen_work(true);
  queue.commands.push_back({command.number << 1U | (is_unseen ? 1U : 0U), index,
                            queue.blocks_dropped + static_cast<uint32_t>(queue.blocks.size())});
  if (is_timed) queue.awaiting_times[command.number] = ticket;
  const bool is_blocking = (command.flags & Command::kBlocking) != 0;
  note_pending(queue, is_blocking);
  if (is_blocking) retire_one(queue, command.number, now);
}

Live::Load Queues::load_now() const {
  return {live_.pending, host_.driver_small_bytes(),
          static_cast<int64_t>(ledger_.rss_bytes()) - host_.program_bytes() -
              static_cast<int64_t>(blocks_.bytes_in_host_memory())};
}

std::vector<Share> Queues::pending_by_stack() const {
  Shares enqueues;
  for (const Source& source : log_.sources()) {
    if (source.pending > 0) enqueues.add(source.site.stack, source.pending, 0);
  }
  return enqueues.largest_first();
}

void Queues::note_pending(Queue& queue, bool is_blocking) {
  if (std::exchange(queue.waited, false)) {
    if (2 * std::exchange(queue.peak_since_wait, queue.pending) >= queue.peak) ++queue.repeats;
  }
  queue.peak_since_wait = std::max(queue.peak_since_wait, ++queue.pending);
  if (queue.pending > queue.peak) {
    queue.peak = queue.pending;
    // If the backlog has doubled in spite of the earlier waits, they did not bound it.
    if (std::has_single_bit(queue.peak)) queue.repeats = 0;
  }

  ++live_.pending;
  if (live_.pending == std::bit_floor(live_.pending))
    live_.loads.at(std::countr_zero(live_.pending)) = load_now();
  if (live_.pending <= process_.backlog.peak_pending) return;
  process_.backlog.peak_pending = live_.pending;
  // A blocking command is recorded as it returns, when the driver has begun to free the others.
  if (!is_blocking) {
    // Measuring over the later part of the climb leaves out what the first launch cost, such as a
    // compiler's memory.
    live_.peak_load = load_now();
    live_.has_peak_rss = false;
    live_.base_load = live_.loads[std::bit_width(live_.pending / 8)];
  }
  if (live_.pending >= live_.next_listing_pending) {
    live_.next_listing_pending = live_.pending + live_.pending / kListingStep;
    process_.backlog.enqueues = pending_by_stack();
  }
}

// A backlog can build up between two samples of resident memory, so that only the next one shows
// it.
void Queues::note_resident_memory() {
  if (!std::exchange(live_.has_peak_rss, true) && 4 * live_.pending >= 3 * live_.peak_load.pending)
    live_.peak_load.other_bytes = std::max(live_.peak_load.other_bytes, load_now().other_bytes);
}

void Queues::check_deferred() {
  DeferredMemory& worst = process_.deferred;
  const uint64_t bytes = blocks_.deferred_bytes();
  if (bytes <= worst.peak_bytes) return;
  if (bytes >= live_.next_listing_deferred_bytes) {
    live_.next_listing_deferred_bytes = bytes + bytes / kListingStep;
    worst = blocks_.deferred_now();
  }
  worst.peak_bytes = bytes;
  worst.buffers = blocks_.deferred_blocks();
  worst.pending = live_.pending;
}

void Queues::retire(Queue& queue, size_t index, Epoch& when) {
  Pending& command = queue.commands[index];
  if (command.source == Pending::kFinished) return;
  Source& source = log_.sources()[std::exchange(command.source, Pending::kFinished)];
  if ((command.key & 1U) != 0) log_.note_unseen_work(false);
  --source.pending;
  --queue.pending;
  --live_.pending;
  --when.pending_change;
  process_.work[source.site.work].times.count_finished();
  const uint32_t first = index == 0 ? queue.blocks_dropped : queue.commands[index - 1].blocks_end;
  for (uint32_t at = first; at != command.blocks_end; ++at) {
    blocks_.let_go(queue.blocks[at - queue.blocks_dropped]);
  }
}

void Queues::drop_finished(Queue& queue) {
  while (!queue.commands.empty() && queue.commands.front().source == Pending::kFinished) {
    for (; queue.blocks_dropped != queue.commands.front().blocks_end; ++queue.blocks_dropped) {
      queue.blocks.pop_front();
    }
    queue.commands.pop_front();
  }
}

void Queues::retire_one(Queue& queue, uint64_t number, Epoch& when) {
  const auto index = index_of_pending(queue, number);
  if (!index) return;
  retire(queue, *index, when);
  drop_finished(queue);
}

void Queues::retire_through(Queue& queue, uint64_t number, Epoch& when) {
  while (!queue.commands.empty() && queue.commands.front().key / 2 <= number) {
    retire(queue, 0, when);
    drop_finished(queue);
  }
}

void Queues::retire_as_ordered(Queue& queue, uint64_t number, Epoch& when) {
  queue.out_of_order ? retire_one(queue, number, when) : retire_through(queue, number, when);
}

void Queues::complete(const format::Completion& completion) {
  Queue& queue = queue_of(completion.queue);
  const auto timed = queue.awaiting_times.extract(completion.number);
  const bool has_times = timed && completion.timed;
  // A program that was blocked sees many completions at once, some of them long after the fact. So
  // the device's own times choose the epoch, if they are known.
  Epoch& when =
      has_times
          ? ledger_.at(timed.mapped().enqueue_ns + completion.latency_ns + completion.duration_ns)
          : ledger_.now();
  retire_as_ordered(queue, completion.number, when);
  if (!has_times) return;
  const Ticket& ticket = timed.mapped();
  log_.work_of(ticket.source).times.add_time(completion.duration_ns, log_.is_of_new_line(ticket));
  // The driver counts the latency from somewhere inside the call, so this start is a little early.
  const uint64_t start_ns = std::max(ticket.enqueue_ns + completion.latency_ns,
                                     queue.out_of_order ? 0 : queue.last_end_ns);
  queue.last_end_ns = start_ns + completion.duration_ns;
  log_.time(ticket, {start_ns, completion.duration_ns});
}

void Queues::drain(const format::QueueDone& record) {
  Queue& queue = queue_of(record.queue);
  retire_through(queue, record.number, ledger_.now());
  queue.waited |= record.waited;
}

void Queues::observe(Handle handle, uint64_t number) {
  Queue& queue = queue_of(handle);
  retire_as_ordered(queue, number, ledger_.now());
  queue.waited = true;
}

void Queues::count_unfinished(const Live::Handles& handles) {
  for (Holding& holding : process_.history.holdings) holding.unfinished_events = 0;
  for (const auto& [handle, event] : handles.events) {
    const auto queue = live_.all.find(event.command.first);
    if (queue != live_.all.end() && index_of_pending(queue->second, event.command.second))
      ++ledger_[event.holding].unfinished_events;
  }
}

void Queues::finish() {
  Backlog& backlog = process_.backlog;
  backlog.unfinished = pending_by_stack();
  if (live_.peak_load.pending > live_.base_load.pending) {
    const auto commands = static_cast<double>(live_.peak_load.pending - live_.base_load.pending);
    const double in_heap =
        static_cast<double>(live_.peak_load.driver_bytes - live_.base_load.driver_bytes) / commands;
    const double in_rss =
        static_cast<double>(live_.peak_load.other_bytes - live_.base_load.other_bytes) / commands;
    backlog.bytes_per_command =
        in_heap >= kMinHeapBytesPerCommand ? in_heap : std::max(in_rss, 0.0);
  }
  const auto longest = std::ranges::max_element(
      live_.all, [](const auto& a, const auto& b) { return a.second.peak < b.second.peak; });
  if (longest != live_.all.end()) backlog.repeats = longest->second.repeats;
}

}  // namespace gpuwhy::model
