// Every field of a summary, in the order in which a checkpoint has them. docs/format.md describes
// it.
//
// Add a field at the end of its list, with a default that suits a summary which lacks it. Any other
// change needs a new format version and a step in migration.cpp. A list that misses a member does
// not compile. A field that is a plain index also needs a line in soundness.cpp.
#pragma once

#include "format/reader.hpp"
#include "model/summary/live.hpp"

// Expands to "object.a, object.b" for up to 64 names.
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
// `unstored` lists, in brackets, the members that the file's header has, or that are worked out at
// the end. NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUWHY_STORE_BUT(Type, unstored, ...)                          \
  static void fields(Type& object, auto&& visit) {                     \
    [[maybe_unused]] auto& [__VA_ARGS__ GPUWHY_AND unstored] = object; \
    visit(GPUWHY_RESCAN(GPUWHY_MEMBERS(__VA_ARGS__)));                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define GPUWHY_STORE(Type, ...) GPUWHY_STORE_BUT(Type, (), __VA_ARGS__)

namespace gpuwhy::model {

struct Stored {
  // ---- Parts of records ----
  GPUWHY_STORE(format::Upload, offset, sample_hash, whole_hash)
  GPUWHY_STORE(format::Position, lane, sequence, played_bytes)
  GPUWHY_STORE(format::DeviceUnits, count, lanes, threads, registers, shared_bytes)
  GPUWHY_STORE(format::Attempt, dimensions, has_block, grid, block, required_block, most_threads,
               shared_bytes, bytes, source_offset, target_offset)
  GPUWHY_STORE(format::Operands, queue, kernel, source, target)
  GPUWHY_STORE_BUT(format::Operation, (pointers), kind, opaque, kernel, grid, block, shared_bytes,
                   source, target, bytes)
  GPUWHY_STORE(format::CardState, device, free_bytes, total_bytes, stack_bytes, resident_threads,
               pool_bytes, pool_used_bytes, lists_users, heap_bytes)
  GPUWHY_STORE(format::TargetBegin, construct, flags, module, stack, place, device, teams, body)
  GPUWHY_STORE(format::GraphMemory, address, bytes, device)
  GPUWHY_STORE(format::TargetMap, address, bytes, flags)

  // ---- Code ----
  GPUWHY_STORE(SourcePlace, function, file, line)
  GPUWHY_STORE(CodeAddress, module, offset)
  GPUWHY_STORE(ScriptAddress, address, is_entry)
  GPUWHY_STORE(SavedModule, path, build_id, places)

  // ---- The process ----
  GPUWHY_STORE_BUT(Process,
                   (pid, parent_pid, parent, host, start_unix_ns, cut, stop_errno, dropped_records,
                    duration_ns, last_child_ns, detail_from_ns, loops, set_up_ns, host_curve,
                    device_curve),
                   executable, command, rank, job_size, ranked_by_scheduler, variables, libraries,
                   untraced, heap, timing, counted, counters_cost_ns, ending, status, notices,
                   host_memory, device_memory, devices, functions, work, history, beats, backlog,
                   deferred, failures, setups, constructs, profile, iteration_range, throttling,
                   child_signals, shell_signals, region, samples, host_refusal, oom_kill, cores,
                   load_failures, gpu_refusal, was_granted_gpu, earlier_releases, python_end_ns,
                   host_fault, script_error, device_assertion, map_conflict)
  GPUWHY_STORE(MapConflict, stack, bytes, earlier_stack, earlier_bytes)
  GPUWHY_STORE(HostFault, stack, address, has_handler, block, time_ns, construct)
  GPUWHY_STORE(ScriptError, message, stack)
  GPUWHY_STORE(LoadFailure, module, text, stack)
  GPUWHY_STORE(GpuRefusal, function, error, stack)
  GPUWHY_STORE(HostUse, peak_bytes, available_bytes, split, inherited_bytes, copied_bytes)
  GPUWHY_STORE(DeviceUse, peak_bytes, lines, pools, regrowths, tensors_at_peak, refills,
               given_bytes)
  GPUWHY_STORE(Library, kind, module)
  GPUWHY_STORE(UntracedProgram, obstacle, path)
  GPUWHY_STORE(HostSplit, rss_bytes, program_bytes, driver_bytes, allocator_bytes, file_bytes,
               gpuwhy_bytes, unexplained_bytes)
  GPUWHY_STORE(Device, name, memory_bytes, max_allocation_bytes, uses_host_memory, units, number,
               context_stack)
  GPUWHY_STORE(ApiFunction, api, name, role, calls, failed, total_ns, shown_calls, shown_failed,
               shown_ns)
  GPUWHY_STORE(Launch, grid, block, registers, local_bytes, shared_bytes)
  GPUWHY_STORE(Work, kind, api, name, calls, bytes, times, largest_launch, is_shown, latency_ns,
               device, counters, detail)
  GPUWHY_STORE(WorkTimes, finished_, timed_, measured_ns_, min_ns_, max_ns_, closed_untimed_,
               estimated_ns_, stratum_ns_, last_mean_ns_, stratum_samples_, last_samples_,
               stratum_squares_, phase_commands_, phase_ns_, phase_squares_)
  GPUWHY_STORE(KernelCounters, readings_, launches_, ns_, bytes_, shares_, unmeasured_,
               cache_bytes_)
  GPUWHY_STORE(Share, stack, count, bytes)
  GPUWHY_STORE(Backlog, peak_pending, bytes_per_command, enqueues, repeats, unfinished)
  GPUWHY_STORE(DeferredMemory, peak_bytes, buffers, pending, in_host_memory, enqueues)
  GPUWHY_STORE(Throttling, asked_window, window, holds, held_ns, stack, stalls, stalled_ns)
  GPUWHY_STORE(OffloadSetup, toolchain, devices, plugin_loaded, driver_loaded, names_host, runtime,
               displaced, plugin)
  GPUWHY_STORE(ConstructRuns, construct, stack, module, placement, device, setup, has_image,
               names_device, image_rejected, is_shown, runs, timed_runs, total_ns, most_teams,
               mapped_bytes, to_device_bytes, from_device_bytes, copies, launches, kernels,
               kernel_ns, bytes_left_on_device, largest_arrays, changed_bytes, unchanged_bytes)

  // ---- Its history ----
  GPUWHY_STORE(History, epochs, holdings)
  GPUWHY_STORE(Epoch, time_ns, commands, launches, objects, readback_bytes,
               first_uses_of_loaded_blocks, rss_bytes, device_bytes, pending_change, awake_ns,
               own_bytes, unexplained_bytes)
  GPUWHY_STORE(Level, epoch, low, high, last, acquired)
  GPUWHY_STORE(Holding, stack, kind, in_driver, function, device, pool, is_remainder, is_reserve,
               viewed, levels, peak, live_count, peak_count, acquired_amount, sampled_amount,
               blocks_recorded, blocks_read_into, blocks_sent, blocks_like_readback, blocks_pinned,
               readbacks_like_block, api, floor, lane, thread, after_command, after_allocation,
               threads, freeing_thread, freeing_turns, reused, reused_ns, returns_so_far, returns,
               old_freed_ns, evicted_ns, votes, collected_amount, collected_serial,
               unfinished_events)
  GPUWHY_STORE(Floor, marks, rises, stride, commands_then, steps, top, undone, undone_amount, fall,
               release, freed_ns)
  GPUWHY_STORE(Mark, time_ns, awake_ns, acquired, amount, count)
  GPUWHY_STORE(Beat, stack, kind, detail, entries, looped_ns, head, votes, last, ticks, visits,
               call_ns, previous, longest)
  GPUWHY_STORE(DeviceSpan, start_ns, duration_ns)
  GPUWHY_STORE(Tick, count, time_ns, step_ns)
  GPUWHY_STORE(Beat::Visit, time_ns, place)

  // ---- Its device memory and failures ----
  GPUWHY_STORE(DeviceLine, stack, function, pool, is_reserve, on_host, peak_bytes, peak_blocks,
               bytes_at_peak, allocations, frees, allocate_ns, least_free_ns, active_ns,
               may_be_used, api, migrations)
  GPUWHY_STORE(Migrations, to_device_bytes, to_host_bytes, duration_ns, launches, launches_seen,
               stack)
  GPUWHY_STORE(PoolUse, pool, reserved_bytes, used_bytes)
  GPUWHY_STORE(Regrowth, stack, old_bytes, new_bytes, reached_bytes)
  GPUWHY_STORE(Holder, stack, pool, is_reserve, blocks, bytes, age_ns, last_use_ns,
               may_be_used_unseen, abandoned_blocks, abandoned_bytes, earlier_peak_bytes)
  GPUWHY_STORE(CardUser, pid, bytes, command)
  GPUWHY_STORE(GrowingContainer, origin, bytes, others_peak_bytes, is_library, overshoots)
  GPUWHY_STORE(CardAccount, unix_ns, total_bytes, free_bytes, asker, refused_bytes, is_for_context,
               kernel_local_bytes, resident_threads, live_bytes, peak_bytes, stranded_bytes,
               stack_bytes, heap_bytes, managed_bytes, used_at_start_bytes, holders, stranders,
               pools, largest_idle_bytes, pins, pool_expands, users, container, tensors, pass,
               tensors_by_stack)
  GPUWHY_STORE(ForwardPass, start_ns, reached_bytes, passed_bytes)
  GPUWHY_STORE(RoleBytes, bytes)
  GPUWHY_STORE(HostRefusal, time_ns, stack, requested_bytes, machine_bytes,
               address_space_limit_bytes, address_space_bytes, work_followed)
  GPUWHY_STORE(OomKill, time_ns, machine_bytes, group_limit_bytes)
  GPUWHY_STORE(MemoryAccount, device, requested_bytes, largest_request_bytes, used_bytes,
               untouched_bytes, deferred_bytes, address_space_bytes, address_space_limit_bytes,
               holders, requested, card)
  GPUWHY_STORE(Failure, function, error, kernel, role, kind, product, stack, calls, first_ns,
               is_echo, echoes, streaks, launches_here, launches_before, launches_after,
               commands_followed, build_followed, outgrew_last_allocation, retried_calls,
               times_caught, commands_before, account, api, root, commands_then, builds_then,
               suspects, was_output_read, attempt, overruns)
  GPUWHY_STORE(Overrun, stack, block_bytes, offset, is_target)
  GPUWHY_STORE(Suspect, kernel, stack, bad_pointers)
  GPUWHY_STORE(BadPointer, kind, parameter, type, block, offset, alignment)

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
  GPUWHY_STORE(HostGaps, from, to, range, range_ns, count, total_ns, cpu_ns, idle_ns, after_wait_ns,
               ns_by_range)
  GPUWHY_STORE(WaitSite, stack, function, kind, rounds, commands, round_ns, wait_ns, device_ns,
               longest_wait_ns, commands_by_source)
  GPUWHY_STORE(HostSamples, mode, all, gpu_threads)
  GPUWHY_STORE_BUT(HostSample, (asker), time_ns, duration_ns, thread, stack, activity, api, beat,
                   quiet_ns, follows_wait, gap_ns, waited_ns, is_in_collection)
  GPUWHY_STORE(BuildSite, stack, function, repeats, repeat_ns)
  GPUWHY_STORE(RepeatedUploads, stack, repeats, bytes, time_ns, found_same, found_changed,
               after_writer, source)

  // ---- What is alive ----
  GPUWHY_STORE(Walks, of_commands, of_allocations)
  GPUWHY_STORE(HostBlock, bytes, weight_bytes, holding, flags, is_tools, read_into, sent, pinned,
               serial)
  GPUWHY_STORE(Grown, origin, old_bytes, alone_since_ns, times, surely)
  GPUWHY_STORE(Block, id, kind, pool, is_reserve, address, bytes, device, context, references,
               stack, holding, line, serial, created_ns, replaced_stale, earlier_peak_bytes,
               last_use_ns, blocks_at_last_use, given_to_kernel, was_loaded, reached_bytes,
               earlier_opaque_commands, commands, last_enqueue, is_read_only, writers, grown,
               successor)
  GPUWHY_STORE(Object, kind, references, holding, serial, device, name, block, arguments,
               writable_arguments)
  GPUWHY_STORE(Event, command, holding, references, serial)
  GPUWHY_STORE(Kernel, name, registers, local_bytes, shared_bytes)
  GPUWHY_STORE(Source, site, context, beat, pending, timed, timed_ns)
  GPUWHY_STORE_BUT(Ticket, (number), source, enqueue_ns)
  GPUWHY_STORE(Live::Module, end, bias, id)
  GPUWHY_STORE(Live::LaneState, thread, modules, stacks, function, call_ns, has_command, source,
               driver_function)
  GPUWHY_STORE(Live::Definitions, lanes, functions, script_frames, backward_caller, backward_lane)
  GPUWHY_STORE(Live::Epochs, step, limit, rss_bytes, sampled_ns, cpu_ns, asleep_ns, core_wait_ns,
               owed_ns)
  GPUWHY_STORE(Live::Edge, time_ns, gap, activity, opens)
  GPUWHY_STORE(Live::Spans, edges, open, open_gaps, in_view, swept_ns, kernel_sum_ns,
               since_first_work_ns, device_has_worked, open_stalls, work_end_ns)
  GPUWHY_STORE(Live::OpenRange, range, lane, start_ns, began_paused, is_in_chosen, is_recursive,
               real_start_ns, thread, depth, is_chosen)
  GPUWHY_STORE(Live::Ranges, paused, paused_since_ns, chosen_open, version, pushed, started,
               started_ids, contexts)
  GPUWHY_STORE(Live::Heap, small, large, mappings, resizing, remapping, arena_peak_bytes,
               largest_sample_bytes, readbacks, readbacks_seen)
  GPUWHY_STORE(Live::Line, line, bytes, blocks, largest_block_bytes, first_ns, peaks_seen, latest,
               regrowth)
  GPUWHY_STORE(Live::Tensors, bytes, bytes_at_peak, peaks_seen)
  GPUWHY_STORE(Live::Lines, all, bytes, peak_bytes, peaks, tensors)
  GPUWHY_STORE(Live::Card, live_bytes, peak_bytes, peaks, state, used_at_start_bytes, users)
  GPUWHY_STORE(Live::Blocks, all, added, mappings, cards, pools, ended_contexts, opaque_commands,
               local_bytes, saw_tensors, managed)
  GPUWHY_STORE(Live::Handles, kernels, devices, objects, events, mappings, pinned_bytes, names)
  GPUWHY_STORE(Live::Pending, key, source, blocks_end)
  GPUWHY_STORE(Live::Queue, commands, blocks, blocks_dropped, awaiting_times, out_of_order, pending,
               peak, peak_since_wait, waited, repeats, last_end_ns)
  GPUWHY_STORE(Live::Load, pending, driver_bytes, other_bytes)
  GPUWHY_STORE(Live::Queues, all, pending, loads, peak_load, base_load, next_listing_pending,
               next_listing_deferred_bytes, has_peak_rss)
  GPUWHY_STORE(Live::Node, handle, operation, pointers, enabled, allocated)
  GPUWHY_STORE(Live::Awaited, first, left, stream)
  GPUWHY_STORE(Live::Streams, graphs, untimed, awaiting_times, calls_ns)
  GPUWHY_STORE(Live::Shortage, group, calls, requested_bytes, operands, result, on_host)
  GPUWHY_STORE(Live::Failures, last_to_fail_making, shortages, pool_shortages, device_fault,
               last_allocation, unconfirmed, uncomputed, arguments)
  GPUWHY_STORE(Live::Arguments, unconfirmed, harmless)
  GPUWHY_STORE(Live::MappedBlock, bytes, references, counted_at, created_at, memory, stack)
  GPUWHY_STORE(Live::OpenConstruct, record, stack, module, start_ns, context, inner_call_ns, maps,
               work)
  GPUWHY_STORE(Live::ThreadConstructs, open, data, refused_row)
  GPUWHY_STORE(Live::Targets, mapped, step, lanes, setups, places, device_is_traced)
  GPUWHY_STORE(Live::Content, bytes, hashes, writers)
  GPUWHY_STORE(Live::Host, last_ns, has_waited)
  GPUWHY_STORE(Live::Seen, builds, contents)
  GPUWHY_STORE(Live, time_ns, exit_ns, definitions, epochs, spans, ranges, walks, heap, lines,
               blocks, handles, sources, unseen_pending, queues, streams, failures, targets, seen,
               before_gap, host)
  GPUWHY_STORE(Summary, process, live)
};

}  // namespace gpuwhy::model
