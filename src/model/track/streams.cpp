#include "model/track/streams.hpp"

#include <algorithm>

#include "model/count.hpp"

namespace gpuwhy::model {

using format::GraphNode;

std::optional<uint32_t> Streams::run(format::Operation operation,
                                     const format::StreamCommand& command, const Caller& caller) {
  if (operation.kind == CommandKind::kCopy) {
    operation.kind = direction_of(memory_.is_device_pointer(operation.source),
                                  memory_.is_device_pointer(operation.target));
  }
  memory_.use(operation, caller.time_ns);
  if (operation.kind == CommandKind::kOther) return std::nullopt;
  if (operation.kind == CommandKind::kDeviceToHost) {
    host_.note_readback(operation.target, operation.bytes);
  } else if (operation.kind == CommandKind::kHostToDevice) {
    host_.note_upload(operation.source);
  }

  const Objects::Kernel& kernel = objects_.kernel_of(operation.kernel);
  const bool is_pageable =
      (operation.kind == CommandKind::kHostToDevice &&
       !memory_.is_known_pointer(operation.source)) ||
      (operation.kind == CommandKind::kDeviceToHost && !memory_.is_known_pointer(operation.target));
  const WorkLog::Ticket ticket = log_.count(
      {operation.kind, kernel.name, operation.bytes, command.stream, command.timed, is_pageable},
      caller);
  const uint32_t work = log_.sources()[ticket.source].site.work;
  failures_.note_command({}, kernel.name);
  Awaited& awaited = awaited_[work];
  if (command.timed) {
    awaited.untimed_before.push_back(std::exchange(awaited.untimed, 0));
    ++calls_.try_emplace(command.number, Call{ticket}).first->second.commands;
  } else {
    ++awaited.untimed;
  }
  if (operation.kind != CommandKind::kKernel) return ticket.source;

  memory_.note_launch(kernel.local_bytes);
  auto& largest = process_.work[work].largest_launch;
  const Launch launch{operation.grid, operation.block, kernel.registers, kernel.local_bytes,
                      uint64_t{kernel.shared_bytes} + operation.shared_bytes};
  if (!largest || launch.threads() > largest->threads()) largest = launch;
  log_.sources()[ticket.source].site.largest.keep_larger(
      {to_count(launch.threads()), launch.block[0] * launch.block[1] * launch.block[2],
       launch.shared_bytes});
  return ticket.source;
}

std::optional<uint32_t> Streams::run(const format::StreamCommand& command, const Caller& caller) {
  if (command.graph == Handle::kNone) return run(command.operation, command, caller);
  const auto graph = graphs_.find(command.graph);
  if (graph == graphs_.end()) return std::nullopt;
  std::optional<uint32_t> last;
  Caller for_node = caller;
  for (const Node& node : graph->second) {
    format::Operation operation = node.operation;
    operation.pointers = node.pointers;
    if (const auto source = node.enabled ? run(operation, command, for_node) : std::nullopt) {
      last = source;
      ++log_.sources()[*source].site.replayed;
      for_node.time_ns = caller.start_ns();  // The call's time counts once.
      for_node.call_ns = 0;
    }
  }
  return last;
}

void Streams::change(const GraphNode& record) {
  std::vector<Node>& nodes = graphs_[record.graph];
  Node given{record.node,
             record.operation,
             {record.operation.pointers.begin(), record.operation.pointers.end()}};
  given.operation.pointers = {};
  if (record.change == GraphNode::kRemoveAll) return nodes.clear();
  if (record.change == GraphNode::kAdd) return nodes.push_back(std::move(given));
  const auto node = std::find_if(nodes.begin(), nodes.end(),
                                 [&](const Node& other) { return other.handle == record.node; });
  if (node == nodes.end()) return;
  if (record.change == GraphNode::kReplace) {
    given.enabled = node->enabled;
    *node = std::move(given);
  } else {
    node->enabled = record.change == GraphNode::kEnable;
  }
}

void Streams::time(const format::Timing& timing) {
  const WorkLog::Command command{timing.kind, objects_.kernel_of(timing.kernel).name, timing.bytes};
  std::optional<uint32_t> work = log_.shown_work(command);
  if (const auto call = calls_.find(timing.number); call != calls_.end()) {
    WorkLog::Ticket ticket = call->second.first;
    if (--call->second.commands == 0) calls_.erase(call);
    if (const auto source = log_.source_beside(ticket.source, command)) {
      ticket.source = *source;
      work = log_.sources()[*source].site.work;
      const uint64_t start_ns =
          timing.start_unix_ns - std::min(timing.start_unix_ns, process_.start_unix_ns);
      log_.time(ticket, {start_ns, timing.duration_ns});
    }
  }
  if (!work) return;
  WorkTimes& times = process_.work[*work].times;
  if (auto& waiting = awaited_[*work].untimed_before; !waiting.empty()) {
    if (waiting.front() > 0) times.end_stratum_if_full();
    times.count_finished(waiting.front());
    waiting.pop_front();
  }
  times.count_finished(1);
  times.add_to_stratum(timing.duration_ns);
}

// A kernel can be timed more often than it was seen to be launched: a graph's loop repeats it.
void Streams::finish() {
  for (const auto& entry : awaited_) {
    Work& work = process_.work[entry.first];
    if (work.kind == CommandKind::kKernel) work.calls = std::max(work.calls, work.times.timed());
    work.times.count_finished(work.calls - std::min(work.calls, work.times.finished()));
  }
}

}  // namespace gpuwhy::model
