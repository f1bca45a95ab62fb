#include "model/commands/commands.hpp"

#include <algorithm>

#include "model/count.hpp"

namespace gpuwhy::model {

using format::GraphNode;

using Node = Live::Node;

Ticket Commands::submit(WorkLog::Command&& command, const format::Operands& operands,
                        const Caller& caller) {
  if (command.kind == CommandKind::kCopy) {
    const auto is_on_device = [&](Handle memory) {
      const Block* block = to_.handles.block_at(memory);
      return block != nullptr && !block->is_on_host();
    };
    command.kind = direction_of(is_on_device(operands.source), is_on_device(operands.target));
  }
  const bool is_upload = command.kind == CommandKind::kHostToDevice;
  if (is_upload || command.kind == CommandKind::kDeviceToHost) {
    const uint32_t device = command.device;
    command.is_pageable =
        (device >= process_.devices.size() || !process_.devices[device].uses_host_memory) &&
        to_.handles.is_pageable(is_upload ? operands.source : operands.target);
  }
  if (is_upload) to_.host.note_upload(operands.source);
  if (command.kind == CommandKind::kDeviceToHost || command.kind == CommandKind::kMapForReading) {
    to_.host.note_readback(operands.target, command.bytes);
  }
  to_.failures.note_command(operands, command.kernel);
  return to_.log.count(command, caller);
}

void Commands::feed(const Uploads::Transfer& transfer, const Caller& caller) {
  const CommandKind kind = to_.log.work_of(transfer.source).kind;
  lanes_[caller.lane].source = transfer.source;
  to_.pace.note_command(kind, transfer.source, transfer.blocks, caller);
  to_.uploads.note(kind, transfer);
}

void Commands::add(const format::Command& command, const Caller& caller) {
  const format::Operands& operands = command.operands;
  const bool is_further = std::exchange(lanes_[caller.lane].has_command, true);
  const Ticket ticket = submit({.kind = command.kind,
                                .kernel = to_.handles.use(operands, caller, blocks_),
                                .bytes = command.bytes,
                                .queue = operands.queue,
                                .device = device_of(operands.queue),
                                .is_timed = (command.flags & format::Command::kTimed) != 0,
                                .is_further = is_further},
                               operands, caller);
  to_.log.sources()[ticket.source].site.replayed += is_further ? 1 : 0;
  to_.queues.enqueue(command, ticket, blocks_, caller);
  const uint32_t work = to_.log.sources()[ticket.source].site.work;
  to_.constructs.note_command(caller.lane, process_.work[work].kind, work, command.bytes, 0);
  const bool blocks = (command.flags & format::Command::kBlocking) != 0;
  feed({ticket.source, operands.source, operands.target, command.bytes, blocks}, caller);
  if (command.event != Handle::kNone) {
    to_.handles.create_event(command.event, {operands.queue, command.number}, caller);
  }
}

std::optional<uint32_t> Commands::run(const format::Operation& operation,
                                      const format::StreamCommand& command, bool is_further,
                                      const Caller& caller) {
  const Kernel& kernel = to_.handles.kernel_of(operation.kernel);
  to_.blocks.use(operation, kernel.local_bytes, caller);
  if (operation.kind == CommandKind::kOther) return std::nullopt;
  const Ticket ticket = submit({.kind = operation.kind,
                                .kernel = kernel.name,
                                .bytes = operation.bytes,
                                .queue = command.stream,
                                .device = device_of(command.device),
                                .is_timed = command.timed,
                                .is_further = is_further},
                               {.source = operation.source, .target = operation.target}, caller);
  CommandSite& site = to_.log.sources()[ticket.source].site;
  site.replayed += command.graph != Handle::kNone ? 1 : 0;
  auto& [untimed, untimed_before] = live_.untimed[site.work];
  if (command.timed && is_further && process_.is_timed_by_events()) {
    // A graph's whole time is reported as the time of its first node.
    to_.log.time(ticket, {});
    process_.work[site.work].times.count_finished(1 + std::exchange(untimed, 0));
    process_.work[site.work].times.add_to_stratum(0);
  } else if (command.timed) {
    untimed_before.push_back(std::exchange(untimed, 0));
    ++live_.awaiting_times.try_emplace(command.number, Live::Awaited{ticket, 0, command.stream})
          .first->second.left;
  } else {
    ++untimed;
  }
  if (operation.kind != CommandKind::kKernel) return ticket.source;

  to_.failures.note_launch(command.stream, ticket.source, caller);
  if (command.arguments != 0) to_.failures.note_arguments(command, ticket.source);
  auto& largest = process_.work[site.work].largest_launch;
  const Launch launch{operation.grid, operation.block, kernel.registers, kernel.local_bytes,
                      uint64_t{kernel.shared_bytes} + operation.shared_bytes};
  if (!largest || launch.threads() > largest->threads()) largest = launch;
  site.largest.keep_larger({to_count(launch.threads()),
                            launch.block[0] * launch.block[1] * launch.block[2],
                            launch.shared_bytes});
  return ticket.source;
}

void Commands::add(const format::StreamCommand& command, const Caller& caller) {
  const format::Operation& operation = command.operation;
  std::optional<uint32_t> last;
  if (command.graph == Handle::kNone) {
    last = run(operation, command, false, caller);
  } else if (const auto graph = live_.graphs.find(command.graph); graph != live_.graphs.end()) {
    Caller in_graph = caller;
    in_graph.call_ns = 0;
    for (const Node& node : graph->second) {
      if (const auto& [address, bytes, device] = node.allocated; bytes > 0) {
        to_.blocks.allocate({MemoryKind::kStreamOrdered, address, bytes},
                            to_.handles.device_of(device), in_graph);
      } else if (address != Handle::kNone) {
        to_.blocks.free({MemoryKind::kDevice, address}, in_graph);
      }
      format::Operation its = node.operation;
      its.pointers = node.pointers;
      const auto source = node.enabled ? run(its, command, last.has_value(), caller) : std::nullopt;
      if (source) last = source;
    }
  }
  lanes_[caller.lane].source.reset();
  if (!last) return;
  note_call(command, caller);
  const CommandSite& site = to_.log.sources()[*last].site;
  const CommandKind kind = process_.work[site.work].kind;
  // A read into pageable memory blocks, whatever the function's name says.
  const bool blocks = command.blocking || (kind == CommandKind::kDeviceToHost && site.is_pageable);
  // Only a read confirms the stream's kernels. An upload from pageable memory may return before the
  // stream has reached it.
  if (blocks && kind == CommandKind::kDeviceToHost && command.graph == Handle::kNone &&
      process_.devices.size() <= 1) {
    to_.failures.confirm({command.stream}, caller);
  }
  feed({*last, operation.source, operation.target, operation.bytes, blocks}, caller);
  if (command.graph == Handle::kNone) {
    to_.constructs.note_command(caller.lane, kind, site.work, operation.bytes, operation.grid[0]);
  }
}

// A stream's commands finish in order, so when one finishes, the pending ones are those enqueued
// after it so far. This can be counted only for a timed command, so the backlog has a peak but no
// history.
void Commands::note_call(const format::StreamCommand& command, const Caller& caller) {
  constexpr size_t kMostCalls = size_t{1} << 14U;
  constexpr size_t kMostStreams = 64;
  auto stream = live_.calls_ns.find(command.stream);
  if (stream == live_.calls_ns.end()) {
    if (!command.timed) return;
    if (live_.calls_ns.size() >= kMostStreams) live_.calls_ns.clear();
    stream = live_.calls_ns.try_emplace(command.stream).first;
  }
  if (stream->second.size() < kMostCalls)
    stream->second.push_back(caller.start_ns());
  else
    live_.calls_ns.erase(stream);
}

void Commands::count_pending(const Live::Awaited& call, uint64_t end_ns) {
  const auto stream = live_.calls_ns.find(call.stream);
  if (stream == live_.calls_ns.end()) return;
  auto& calls_ns = stream->second;
  while (!calls_ns.empty() && calls_ns.front() < call.first.enqueue_ns) calls_ns.pop_front();
  const auto pending =
      std::upper_bound(calls_ns.begin(), calls_ns.end(), end_ns) - calls_ns.begin();
  uint64_t& peak = process_.backlog.peak_pending;
  peak = std::max(peak, static_cast<uint64_t>(pending));
}

void Commands::change(const GraphNode& record) {
  std::vector<Node>& nodes = live_.graphs[record.graph];
  Node given{record.node,
             record.operation,
             {record.operation.pointers.begin(), record.operation.pointers.end()},
             true,
             record.allocated};
  given.operation.pointers = {};
  if (record.change == GraphNode::kRemoveAll) return nodes.clear();
  if (record.change == GraphNode::kAdd) return nodes.push_back(std::move(given));
  const auto node =
      std::ranges::find_if(nodes, [&](const Node& other) { return other.handle == record.node; });
  if (node == nodes.end()) return;
  if (record.change == GraphNode::kReplace) {
    given.enabled = node->enabled;
    *node = std::move(given);
  } else {
    node->enabled = record.change == GraphNode::kEnable;
  }
}

void Commands::time(const format::Timing& timing) {
  const WorkLog::Command command{timing.kind, to_.handles.kernel_of(timing.kernel).name,
                                 timing.bytes};
  std::optional<uint32_t> work = to_.log.shown_work(command);
  bool is_of_new_line = false;
  if (const auto call = live_.awaiting_times.find(timing.number);
      call != live_.awaiting_times.end()) {
    const Live::Awaited awaited = call->second;
    Ticket ticket = awaited.first;
    if (--call->second.left == 0) live_.awaiting_times.erase(call);
    const bool is_rough = timing.kind == CommandKind::kOther;
    if (const auto source =
            is_rough ? ticket.source : to_.log.source_beside(ticket.source, command)) {
      ticket.source = *source;
      work = to_.log.sources()[*source].site.work;
      is_of_new_line = to_.log.is_of_new_line(ticket);
      const uint64_t start_ns =
          timing.start_unix_ns - std::min(timing.start_unix_ns, process_.start_unix_ns);
      to_.log.time(ticket, {start_ns, timing.duration_ns});
      if (!is_rough) count_pending(awaited, start_ns + timing.duration_ns);
    }
  }
  if (!work) return;
  WorkTimes& times = process_.work[*work].times;
  if (auto& waiting = live_.untimed[*work].second; !waiting.empty()) {
    if (waiting.front() > 0) times.end_stratum_if_full();
    times.count_finished(waiting.front());
    waiting.pop_front();
  }
  times.count_finished(1);
  times.add_to_stratum(timing.duration_ns, is_of_new_line);
}

// A kernel can be timed more often than it was seen to be launched, if a loop in a graph repeats
// it.
void Commands::finish() {
  for (const auto& entry : live_.untimed) {
    Work& work = process_.work[entry.first];
    if (work.kind == CommandKind::kKernel) work.calls = std::max(work.calls, work.times.timed());
    work.times.count_finished(work.calls - std::min(work.calls, work.times.finished()));
  }
}

}  // namespace gpuwhy::model
