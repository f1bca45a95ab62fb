// Every field that a checkpoint stores of a ProcessBuilder, in the order in which it does.
//
// These lists are part of the result format. Add a field only at the end of its list, with a
// default that suits a checkpoint which lacks it, and never remove one or change its meaning. A
// list that misses a member does not compile. A field that is an index also needs a line in
// soundness.cpp.
#pragma once

#include "model/process_builder.hpp"

// Gives "object.a, object.b" for up to 64 names.
#define GPUWHY_RESCAN(...) \
  GPUWHY_RESCAN8(GPUWHY_RESCAN8(GPUWHY_RESCAN8(GPUWHY_RESCAN8(__VA_ARGS__))))
#define GPUWHY_RESCAN8(...) \
  GPUWHY_RESCAN2(GPUWHY_RESCAN2(GPUWHY_RESCAN2(GPUWHY_RESCAN2(__VA_ARGS__))))
#define GPUWHY_RESCAN2(...) GPUWHY_AS_IS(GPUWHY_AS_IS(GPUWHY_AS_IS(GPUWHY_AS_IS(__VA_ARGS__))))
#define GPUWHY_AS_IS(...) __VA_ARGS__
#define GPUWHY_CALL ()
#define GPUWHY_NEXT_MEMBER() GPUWHY_MEMBERS
#define GPUWHY_MEMBERS(first, ...) \
  object.first __VA_OPT__(, GPUWHY_NEXT_MEMBER GPUWHY_CALL(__VA_ARGS__))
#define GPUWHY_AND(...) __VA_OPT__(, __VA_ARGS__)

// Calls `visit` with the fields. A tuple of them would double the time to compile.
// `unstored` lists, in brackets, the members that are references, caches or scratch space.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUWHY_STORE_BUT(Type, unstored, ...)                          \
  static void fields(Type& object, auto&& visit) {                     \
    [[maybe_unused]] auto& [__VA_ARGS__ GPUWHY_AND unstored] = object; \
    visit(GPUWHY_RESCAN(GPUWHY_MEMBERS(__VA_ARGS__)));                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define GPUWHY_STORE(Type, ...) GPUWHY_STORE_BUT(Type, (), __VA_ARGS__)

namespace gpuwhy::model {

struct Stored {
  class Soundness;

  // ---- Parts of records ----
  GPUWHY_STORE(format::Position, lane, sequence, played_bytes)
  GPUWHY_STORE(format::DeviceUnits, count, lanes, threads, registers, shared_bytes)
  GPUWHY_STORE(format::Operands, queue, kernel, source, target)
  GPUWHY_STORE_BUT(format::Operation, (pointers), kind, opaque, kernel, grid, block, shared_bytes,
                   source, target, bytes)
  GPUWHY_STORE(format::CardState, device, free_bytes, total_bytes, stack_bytes, resident_threads,
               pool_bytes, pool_used_bytes, lists_users, heap_bytes)
  GPUWHY_STORE(format::HostGap, duration_ns, cpu_ns)
  GPUWHY_STORE(format::Upload, offset, sample_hash, whole_hash)
  GPUWHY_STORE(format::TargetBegin, construct, flags, module, stack, place, device, teams, body)
  GPUWHY_STORE(format::TargetMap, address, bytes, flags)

  // ---- Code ----
  GPUWHY_STORE(SourcePlace, function, file, line)
  GPUWHY_STORE(CodeAddress, module, offset)
  GPUWHY_STORE(ScriptAddress, address, is_entry)
  GPUWHY_STORE(SavedModule, path, build_id, places)

  // ---- The process ----
  GPUWHY_STORE_BUT(Process,
                   (pid, parent_pid, parent, host, start_unix_ns, cut, stop_errno, dropped_records,
                    duration_ns, detail_from_ns),
                   executable, command, rank, job_size, ranked_by_scheduler, variables, libraries,
                   untraced, heap, timing, counted, counters_cost_ns, ending, status, notices,
                   peak_rss_bytes, peak_device_bytes, available_bytes, split, devices, functions,
                   work, history, pattern, backlog, deferred, failures, device_lines, pools,
                   regrowths, setups, constructs, profile, iteration_range, throttling,
                   child_signals, shell_signals, region)
  GPUWHY_STORE(Library, kind, module)
  GPUWHY_STORE(UntracedProgram, obstacle, path)
  GPUWHY_STORE(HostSplit, rss_bytes, program_bytes, driver_bytes, allocator_bytes, file_bytes,
               gpuwhy_bytes, unexplained_bytes)
  GPUWHY_STORE(Device, name, memory_bytes, max_allocation_bytes, uses_host_memory, units)
  GPUWHY_STORE(ApiFunction, api, name, role, calls, failed, total_ns, shown_calls, shown_failed,
               shown_ns)
  GPUWHY_STORE(Launch, grid, block, registers, local_bytes, shared_bytes)
  GPUWHY_STORE(Work, kind, api, name, calls, bytes, times, largest_launch, is_shown, latency_ns,
               device, counters)
  GPUWHY_STORE(WorkTimes, finished_, timed_, measured_ns_, min_ns_, max_ns_, closed_untimed_,
               estimated_ns_, stratum_ns_, last_mean_ns_, stratum_samples_)
  GPUWHY_STORE(KernelCounters, readings_, launches_, ns_, bytes_, shares_)
  GPUWHY_STORE(Share, stack, count, bytes)
  GPUWHY_STORE(Backlog, peak_pending, bytes_per_command, enqueues, repeats)
  GPUWHY_STORE(DeferredMemory, peak_bytes, buffers, pending, in_host_memory, enqueues)
  GPUWHY_STORE(Throttling, asked_window, window, holds, held_ns, stack, stalls, stalled_ns)
  GPUWHY_STORE(OffloadSetup, toolchain, devices, plugin_loaded, driver_loaded, names_host, runtime,
               displaced, plugin)
  GPUWHY_STORE(ConstructRuns, construct, stack, module, placement, device, setup, has_image,
               names_device, image_rejected, is_shown, runs, timed_runs, total_ns, most_teams,
               mapped_bytes, to_device_bytes, from_device_bytes, copies, launches, kernels,
               kernel_ns, bytes_left_on_device)

  // ---- Its history ----
  GPUWHY_STORE(History, epochs_, step_, limit_, rss_bytes_, holdings_, ids_, free_ids_)
  GPUWHY_STORE(Epoch, time_ns, commands, launches, objects, iterations, readback_bytes, awakenings,
               rss_bytes, device_bytes, pending_change, finished_ns)
  GPUWHY_STORE(Level, epoch, low, high, last, acquired, revisits)
  GPUWHY_STORE(Holding, stack, kind, in_driver, function, device, pool, is_remainder, is_reserve,
               viewed, levels, peak, live_count, peak_count, acquired_amount, sampled_amount,
               blocks_recorded, blocks_read_into, blocks_sent, blocks_like_readback, blocks_pinned,
               readbacks_like_block)
  GPUWHY_STORE(CommandPattern, count_, stride_, stretches_, last_seen_)
  GPUWHY_STORE(CommandPattern::Entry, thread, symbol)

  // ---- Its device memory and failures ----
  GPUWHY_STORE(DeviceLine, stack, function, pool, is_reserve, on_host, peak_bytes, peak_blocks,
               bytes_at_peak, allocations, frees, allocate_ns, least_free_ns, active_ns,
               may_be_used)
  GPUWHY_STORE(PoolUse, pool, reserved_bytes, used_bytes)
  GPUWHY_STORE(Regrowth, stack, old_bytes, new_bytes, reached_bytes)
  GPUWHY_STORE(Holder, stack, pool, is_reserve, blocks, bytes, age_ns, last_use_ns,
               may_be_used_unseen, abandoned_blocks, abandoned_bytes, earlier_peak_bytes)
  GPUWHY_STORE(CardUser, pid, bytes, command)
  GPUWHY_STORE(GrowingContainer, origin, bytes, others_peak_bytes, is_library, overshoots)
  GPUWHY_STORE(CardAccount, unix_ns, total_bytes, free_bytes, asker, refused_bytes, is_for_context,
               kernel_local_bytes, resident_threads, live_bytes, peak_bytes, stranded_bytes,
               stack_bytes, heap_bytes, managed_bytes, used_at_start_bytes, holders, stranders,
               pools, largest_idle_bytes, pins, pool_expands, users, container)
  GPUWHY_STORE(MemoryAccount, device, requested_bytes, largest_request_bytes, used_bytes,
               untouched_bytes, deferred_bytes, address_space_bytes, address_space_limit_bytes,
               holders, requested, card)
  GPUWHY_STORE(Failure, function, error, kernel, role, kind, product, stack, calls, first_ns,
               is_echo, echoes, streaks, launches_here, launches_before, launches_after,
               commands_followed, build_followed, outgrew_last_allocation, retried_calls,
               times_caught, commands_before, account)

  // ---- Its time ----
  GPUWHY_STORE(Profile, was_collecting, was_stopped, last_pauser, paused_ns, launches_while_paused,
               unmatched_ends, ranges, thread_names, split, all_wait_ns, working_ns,
               first_transfers_ns, untimed_ns, overlap, sites, gaps, waits, builds, uploads)
  GPUWHY_STORE(Range, domain, name, is_mark, calls, total_ns, launches, transfers, device_ns,
               estimated)
  GPUWHY_STORE(TimeSplit, kernel_ns, transfer_ns, build_ns, wait_ns, idle_ns, estimated)
  GPUWHY_STORE(LaunchShape, threads, group_threads, shared_bytes)
  GPUWHY_STORE(CommandSite, stack, work, is_pageable, calls, bytes, call_ns, device_ns, replayed,
               largest)
  GPUWHY_STORE(HostGaps, from, to, range, longest_ns, count, total_ns, cpu_ns, idle_ns,
               after_wait_ns)
  GPUWHY_STORE(WaitSite, stack, function, kind, rounds, commands, round_ns, wait_ns, device_ns)
  GPUWHY_STORE(BuildSite, stack, function, repeats, repeat_ns)
  GPUWHY_STORE(RepeatedUploads, stack, repeats, bytes, time_ns, found_same, found_changed,
               after_writer)

  // ---- The builder and its trackers ----
  GPUWHY_STORE_BUT(ProcessBuilder,
                   (stacks_, start_ns_, collector_bytes_, view_, trace_, calls_, lane_, lane_index_,
                    generated_code_),
                   process_, timeline_, scope_, host_, lines_, objects_, memory_, log_, pace_,
                   uploads_, queues_, failures_, streams_, constructs_, lanes_, time_ns_, exit_ns_,
                   functions_, script_frames_, backward_caller_, backward_lane_, before_gap_)
  GPUWHY_STORE(ProcessBuilder::Lane, thread, modules, stacks, function, call_ns, has_command,
               source)
  GPUWHY_STORE(ProcessBuilder::Module, end, bias, id)

  GPUWHY_STORE_BUT(Timeline, (profile_), edges_, open_, open_gaps_, in_view_, swept_ns_,
                   kernel_sum_ns_, since_first_work_ns_, device_has_worked_)
  GPUWHY_STORE(Timeline::Edge, time_ns, gap, activity, opens)

  GPUWHY_STORE_BUT(Scope, (process_, profile_, view_, timeline_), paused_, paused_since_ns_,
                   chosen_open_, version_, lanes_, started_, started_ids_, range_ids_, context_ids_,
                   contexts_)
  GPUWHY_STORE(Scope::Open, range, lane, start_ns, began_paused, is_in_chosen, is_recursive,
               real_start_ns, thread, depth, is_chosen)
  GPUWHY_STORE(Scope::Lane, pushed, thread, version, context)

  GPUWHY_STORE_BUT(HostMemory, (process_, stacks_), small_, large_, mappings_, resizing_,
                   remapping_a_file_, program_, driver_, tool_, driver_small_bytes_, arena_bytes_,
                   arena_peak_bytes_, rss_bytes_, largest_sample_bytes_, readbacks_,
                   readbacks_seen_, readbacks_seen_at_last_block_, holdings_at_next_fold_)
  GPUWHY_STORE(HostMemory::Block, bytes, weight_bytes, holding, flags, is_tools, read_into, sent,
               pinned)
  GPUWHY_STORE(HostMemory::Totals, heap_bytes, mapped_bytes)
  GPUWHY_STORE(HostMemory::Readbacks, count, latest)

  GPUWHY_STORE_BUT(DeviceLines, (stacks_, by_stack_), entries_, by_site_, bytes_, peak_bytes_,
                   peaks_)
  GPUWHY_STORE(DeviceLines::Entry, line, bytes, blocks, largest_block_bytes, first_ns, peaks_seen)

  GPUWHY_STORE_BUT(Objects, (process_, lines_), kernels_, devices_, objects_, events_, mappings_,
                   shared_memory_, pinned_bytes_, buffers_, free_buffers_, names_, name_ids_,
                   device_bytes_, device_bytes_on_host_, deferred_bytes_, deferred_buffers_)
  GPUWHY_STORE(Objects::Kernel, name, registers, local_bytes, shared_bytes)
  GPUWHY_STORE(Objects::Buffer, bytes, holding, serial, generation, owners, commands, device,
               last_enqueue, line, used, is_read_only, writers)
  GPUWHY_STORE(Objects::BufferRef, id, generation)
  GPUWHY_STORE(Objects::Object, kind, references, holding, serial, device, name, buffer, arguments,
               writable_arguments)
  GPUWHY_STORE(Objects::Event, command, holding, references)
  GPUWHY_STORE(CommandRef, queue, number)

  GPUWHY_STORE_BUT(DeviceMemory, (process_, stacks_, objects_, lines_), blocks_, containers_,
                   cards_, pools_, ended_contexts_, opaque_commands_, local_bytes_, saw_tensors_)
  GPUWHY_STORE(DeviceMemory::Level, until_ns, bytes)
  GPUWHY_STORE(DeviceMemory::Card, live_bytes, peak_bytes, peaks, state, used_at_start_bytes, users)
  GPUWHY_STORE(DeviceMemory::PoolBytes, reserved, used, peak)
  GPUWHY_STORE(DeviceBlocks, mappings, added_, blocks_, indexes_)
  GPUWHY_STORE(DeviceBlocks::Mapping, bytes, memory)
  GPUWHY_STORE(DeviceBlock, id, kind, pool, is_reserve, address, bytes, device, context, references,
               stack, holding, line, serial, created_ns, replaced_stale, earlier_peak_bytes,
               last_use_ns, blocks_at_last_use, given_to_kernel, awakened, reached_bytes,
               earlier_opaque_commands)
  GPUWHY_STORE_BUT(Containers, (stacks_, blocks_), library_storage_, latest_, successors_, grown_,
                   regrowths_)
  GPUWHY_STORE(Containers::Grown, origin, old_bytes, alone_since_ns, times, surely)
  GPUWHY_STORE(Containers::Successor, block, surely)

  GPUWHY_STORE_BUT(WorkLog, (process_, stacks_, objects_, scope_, timeline_, trace_),
                   unseen_pending_, sources_, source_ids_, work_ids_, symbols_)
  GPUWHY_STORE(WorkLog::Source, site, context, symbol, pending, timed, timed_ns)
  GPUWHY_STORE_BUT(WorkLog::Ticket, (number), source, enqueue_ns)

  GPUWHY_STORE_BUT(Pace, (profile_, scope_, log_, timeline_), lanes_, gap_ids_, rounds_, built_,
                   builds_)
  GPUWHY_STORE(Pace::Gap, end_ns, record, context)
  GPUWHY_STORE(Pace::Lane, last_stack, has_waited, gaps, stretch_start_ns, longest_stretch_ns,
               longest_context, round_start_ns, round_gap_ns, round_sources)
  GPUWHY_STORE(Pace::Rounds, site, commands, longest_wait_ns)

  GPUWHY_STORE_BUT(Uploads, (profile_, objects_, log_), undescribed_, contents_, being_read_into_,
                   repeats_)
  GPUWHY_STORE(Uploads::Transfer, source, from, to, bytes, blocks)
  GPUWHY_STORE(Uploads::Content, bytes, hashes, writers)

  GPUWHY_STORE_BUT(Queues, (process_, log_, objects_, host_, scratch_), queues_, pending_, marks_,
                   peak_mark_, base_mark_, next_listing_pending_, next_listing_deferred_bytes_)
  GPUWHY_STORE(Queues::Queue, commands, buffers, buffers_dropped, awaiting_times, out_of_order,
               pending, peak, peak_since_wait, waited, repeats, last_end_ns)
  GPUWHY_STORE(Queues::Pending, key, source, buffers_end)
  GPUWHY_STORE(Queues::Mark, pending, driver_bytes, other_bytes)

  GPUWHY_STORE_BUT(Failures, (process_, stacks_, objects_, log_, memory_), groups_, snapshots_,
                   roots_, last_to_fail_making_, shortages_, pool_shortages_, device_fault_,
                   last_allocation_)
  GPUWHY_STORE(Failures::Snapshot, kernel, commands, builds)
  GPUWHY_STORE(Failures::Shortage, group, calls, requested_bytes, operands, result, on_host)

  GPUWHY_STORE_BUT(Streams, (process_, objects_, log_, memory_, host_, failures_), graphs_,
                   awaited_, calls_)
  GPUWHY_STORE(Streams::Node, handle, operation, pointers, enabled)
  GPUWHY_STORE(Streams::Call, first, commands)
  GPUWHY_STORE(Streams::Awaited, untimed, untimed_before)

  GPUWHY_STORE_BUT(Constructs, (process_, stacks_, objects_, log_), data_, lanes_, setups_, places_,
                   stacks_by_call_, rows_, device_is_traced_)
  GPUWHY_STORE(Constructs::Open, record, stack, module, start_ns, context, inner_call_ns, maps,
               work)
  GPUWHY_STORE(Constructs::OpenData, row, maps)
  GPUWHY_STORE(Constructs::Lane, open, data, refused_row)
  GPUWHY_STORE_BUT(MappedData, (process_, objects_, lines_), blocks_, bytes_, step_)
  GPUWHY_STORE(MappedData::Block, bytes, references, counted_at, created_at, holding, line, serial)
};

}  // namespace gpuwhy::model
