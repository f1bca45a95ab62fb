#include "model/track/constructs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <utility>

#include "model/binary/regions.hpp"
#include "model/count.hpp"
#include "model/memory/host_memory.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

using format::TargetBegin;
using format::TargetEnd;

constexpr Api kOpenMp("openmp");

bool has(const TargetBegin& record, TargetBegin::Flags flag) { return (record.flags & flag) != 0; }

const ApiFunction& allocator_for(Construct construct) {
  static const ApiFunction enter{kOpenMp, kEnterDataFunction};
  static const ApiFunction map{kOpenMp, kMapFunction};
  return construct == Construct::kEnterData ? enter : map;
}

std::string kernel_name_of(const Frame* site) {
  if (site == nullptr) return "(target region)";
  const std::string function = site->function.empty() ? file_name_of(site->module) : site->function;
  return site->line > 0 ? fmt::format("{}, line {}", function, site->line)
                        : fmt::format("{}, at {:#x}", function, site->offset);
}

// Compares only line numbers, since the compiler may spell one file's path in two ways. A build
// without line information always matches.
bool is_same_line(const Stack& teams, const Stack& region) {
  return region.site == nullptr || region.site->line == 0 ||
         (teams.site != nullptr && teams.site->line == region.site->line);
}

void add_kernel(ConstructRuns& row, uint32_t work) {
  if (std::find(row.kernels.begin(), row.kernels.end(), work) == row.kernels.end()) {
    row.kernels.push_back(work);
  }
}

void add_copy(ConstructRuns& row, CommandKind direction, uint64_t bytes) {
  if (direction != CommandKind::kHostToDevice && direction != CommandKind::kDeviceToHost) return;
  (direction == CommandKind::kHostToDevice ? row.to_device_bytes : row.from_device_bytes) += bytes;
  ++row.copies;
}

void add_maps(ConstructRuns& row, const std::vector<format::TargetMap>& maps) {
  format::TargetMap largest;
  for (const format::TargetMap& map : maps) {
    row.mapped_bytes += map.bytes;
    if ((map.flags & format::TargetMap::kChanged) != 0) row.changed_bytes += map.bytes;
    if ((map.flags & format::TargetMap::kUnchanged) != 0) row.unchanged_bytes += map.bytes;
    if ((map.flags & format::TargetMap::kTo) != 0 && map.bytes > largest.bytes) largest = map;
  }
  if (largest.bytes > 0 && row.largest_arrays.size() < ConstructRuns::kMostArrays)
    row.largest_arrays.insert(largest.address);
}

void add_work(ConstructRuns& row, const ConstructRuns& more) {
  row.to_device_bytes += more.to_device_bytes;
  row.from_device_bytes += more.from_device_bytes;
  row.copies += more.copies;
  row.launches += more.launches;
  row.image_rejected |= more.image_rejected;
  for (const uint32_t work : more.kernels) add_kernel(row, work);
}

}  // namespace

Constructs::Constructs(Process& process, Live::Targets& live, StackTable& stacks, Handles& handles,
                       Blocks& blocks, WorkLog& log, const View& view)
    : process_(process),
      stacks_(stacks),
      handles_(handles),
      live_(live),
      log_(log),
      view_(view),
      data_(live, blocks) {
  index_rows();
}

void Constructs::index_rows() {
  rows_.clear();
  for (size_t index = 0; index < process_.constructs.size(); ++index) {
    const ConstructRuns& row = process_.constructs[index];
    rows_.try_emplace({row.stack, row.construct, row.placement, row.device, row.is_shown}, index);
  }
}

void Constructs::add(const format::OffloadSetup& record) {
  using Record = format::OffloadSetup;
  live_.setups[record.module] = process_.setups.size();
  process_.setups.push_back(
      {record.toolchain, record.devices, (record.flags & Record::kPluginLoaded) != 0,
       (record.flags & Record::kDriverLoaded) != 0, (record.flags & Record::kNamesHost) != 0,
       std::string(record.runtime), std::string(record.displaced), std::string(record.plugin)});
}

// The text is parsed from its end, since a file's name may contain a semicolon.
void Constructs::add(const format::TargetPlace& record) {
  constexpr size_t kPartsAfterFile = 4;
  const auto parts = split(record.text, ';');
  SourcePlace& place = live_.places[record.id] = {};
  if (parts.size() < 2 + kPartsAfterFile) return;
  const std::string_view function = parts[parts.size() - kPartsAfterFile];
  const std::string_view line = parts[parts.size() - kPartsAfterFile + 1];
  std::from_chars(line.data(), line.data() + line.size(), place.line);
  if (place.line == 0) return;
  place.function = function;
  place.file = std::string(parts[1].data(), function.data() - 1);
}

std::optional<StackId> Constructs::stack_for(const TargetBegin& record, StackId call,
                                             CodeAddress body) {
  const auto [entry, added] = stacks_by_call_.try_emplace(
      {call, record.construct == Construct::kHostTeams ? record.body : record.place});
  if (!added) return entry->second;
  SourcePlace place = live_.places[record.place];
  if (record.construct == Construct::kHostTeams) {
    const auto region =
        region_in_name(stacks_.symbols().places_at(body.module, body.offset).back().function);
    if (!region) return std::nullopt;
    place.line = region->line;
    if (place.function.empty()) place.function = region->function;
  }
  return entry->second = stacks_.at_construct(call, place);
}

void Constructs::begin(const Moment& now, const TargetBegin& record, StackId call,
                       CodeAddress body) {
  if (body.module != ModuleId::kUnknown && body.module != stacks_.innermost_address(call).module) {
    call = stacks_.calling(call, body);
  }
  live_.lanes[now.lane].open.push_back({record, stack_for(record, call, body),
                                        stacks_.innermost_address(call).module, now.time_ns,
                                        now.context});
}

void Constructs::add(uint32_t lane, const format::TargetMap& record) {
  auto& open = live_.lanes[lane].open;
  if (!open.empty() && record.bytes <= kMaxBlockBytes) open.back().maps.push_back(record);
}

Placement Constructs::placement_of(const Open& open, bool on_device) const {
  const TargetBegin& record = open.record;
  if (on_device) return Placement::kDevice;
  // With device code to run, Clang skips the call only for a false `if`.
  if (has(record, TargetBegin::kChoseHost) ||
      (record.construct == Construct::kHostTeams && has(record, TargetBegin::kHasImage))) {
    return Placement::kHostByChoice;
  }
  // The host's device number is one more than the last device's.
  const auto setup = live_.setups.find(record.module);
  const OffloadSetup* known =
      setup != live_.setups.end() ? &process_.setups[setup->second] : nullptr;
  return known != nullptr && known->names_host && known->devices > 0 &&
                 record.device == known->devices
             ? Placement::kHostByChoice
             : Placement::kHost;
}

size_t Constructs::row_for(const Open& open, Placement placement) {
  const TargetBegin& record = open.record;
  const Construct construct =
      record.construct == Construct::kHostTeams ? Construct::kRegion : record.construct;
  const StackId stack = open.stack.value_or(StackId::kEmpty);
  const bool is_shown = open.context != ContextId::kOutOfView;
  const auto [entry, added] = rows_.try_emplace(
      {stack, construct, placement, record.device, is_shown}, process_.constructs.size());
  if (added) {
    process_.constructs.push_back({.construct = construct,
                                   .stack = stack,
                                   .module = open.module,
                                   .placement = placement,
                                   .device = static_cast<int32_t>(record.device),
                                   .has_image = has(record, TargetBegin::kHasImage),
                                   .names_device = has(record, TargetBegin::kNamesDevice),
                                   .is_shown = is_shown});
  }
  if (const auto setup = live_.setups.find(record.module); setup != live_.setups.end()) {
    process_.constructs[entry->second].setup = setup->second;
  }
  return entry->second;
}

void Constructs::move_data(const Moment& now, const Open& open, size_t row, Construct step) {
  ConstructRuns& runs = process_.constructs[row];
  const Caller caller{now.thread,  runs.stack, allocator_for(runs.construct),
                      now.time_ns, 0,          open.context,
                      now.lane,    now.lane};
  const MappedData::Request request{static_cast<uint32_t>(runs.device), open.maps, caller,
                                    !live_.device_is_traced};
  const auto copies = step == Construct::kEnterData  ? data_.enter(request)
                      : step == Construct::kExitData ? data_.exit(request)
                                                     : MappedData::update(request);
  if (live_.device_is_traced) return;
  for (const auto [direction, bytes] : copies) {
    log_.count({direction, NameId::kNone, bytes}, caller);
    add_copy(runs, direction, bytes);
  }
}

void Constructs::count_kernel(const Moment& now, ConstructRuns& row,
                              std::optional<uint64_t> duration_ns) {
  const Caller caller{now.thread,
                      row.stack,
                      allocator_for(row.construct),
                      now.time_ns,
                      duration_ns.value_or(0),
                      now.context,
                      now.lane,
                      now.lane};
  const NameId name = handles_.intern(kernel_name_of(stacks_[row.stack].site));
  const Ticket ticket = log_.count(
      {.kind = CommandKind::kKernel, .kernel = name, .is_timed = duration_ns.has_value()}, caller);
  const uint32_t work = log_.sources()[ticket.source].site.work;
  process_.work[work].times.count_finished();
  if (duration_ns) {
    process_.work[work].times.add_time(*duration_ns);
    log_.time(ticket, {ticket.enqueue_ns, *duration_ns});
  }
  // The duration is the kernel's, not time that the host spent on the launch.
  log_.sources()[ticket.source].site.call_ns = 0;
  ++row.launches;
  add_kernel(row, work);
}

void Constructs::trace(const Moment& now, const Open& open, const ConstructRuns& row) const {
  if (!view_.on_construct || !row.is_shown) return;
  // A construct that never ended has no record of its thread.
  view_.on_construct({process_, stacks_, open.start_ns, now.time_ns,
                      now.thread != 0 ? now.thread : process_.pid, row});
}

void Constructs::close(const Moment& now, Open open, Placement placement, bool finished) {
  Live::ThreadConstructs& lane = live_.lanes[now.lane];
  const Construct construct = open.record.construct;
  if (construct == Construct::kAssociate) return data_.associate(open.record.device, open.maps);
  const uint64_t duration_ns = now.time_ns - open.start_ns;
  const std::optional<size_t> refused_row = std::exchange(lane.refused_row, std::nullopt);
  if (construct == Construct::kHostTeams && refused_row &&
      (!open.stack ||
       is_same_line(stacks_[*open.stack], stacks_[process_.constructs[*refused_row].stack]))) {
    ConstructRuns& row = process_.constructs[*refused_row];
    ++row.timed_runs;
    row.total_ns += duration_ns;
    return trace(now, open, row);
  }
  if (construct == Construct::kDataEnd) {
    if (lane.data.empty()) return;
    const size_t row = lane.data.back().first;
    open.maps = std::move(lane.data.back().second);
    lane.data.pop_back();
    process_.constructs[row].total_ns += duration_ns;
    add_work(process_.constructs[row], open.work);
    if (process_.constructs[row].placement == Placement::kDevice) {
      move_data(now, open, row, Construct::kExitData);
    }
    return;
  }
  if (!open.stack) return;

  const size_t index = row_for(open, placement);
  ConstructRuns& row = process_.constructs[index];
  const bool is_region = row.construct == Construct::kRegion;
  const bool runs_afterwards = construct == Construct::kRegion && placement != Placement::kDevice &&
                               row.setup &&
                               process_.setups[*row.setup].toolchain == Toolchain::kLlvm;
  const bool timed = !runs_afterwards && !has(open.record, TargetBegin::kMayOutlast);
  ++row.runs;
  trace(now, open, row);
  row.timed_runs += timed ? 1 : 0;
  row.total_ns += timed ? duration_ns : 0;
  row.most_teams =
      std::max(row.most_teams, open.work.launches > 0 ? open.work.most_teams : open.record.teams);
  add_maps(row, open.maps);
  add_work(row, open.work);
  if (runs_afterwards && open.stack != StackId::kEmpty) lane.refused_row = index;
  if (is_region && placement == Placement::kHost) {
    row.bytes_left_on_device = std::max(
        row.bytes_left_on_device,
        construct == Construct::kHostTeams ? data_.bytes() : data_.bytes_behind(open.maps));
  }
  if (placement == Placement::kDevice) {
    move_data(now, open, index,
              is_region || construct == Construct::kDataBegin ? Construct::kEnterData : construct);
    if (is_region && !live_.device_is_traced) {
      count_kernel(now, row, timed && finished ? std::optional(duration_ns) : std::nullopt);
    }
    if (is_region && finished) move_data(now, open, index, Construct::kExitData);
  }
  if (construct == Construct::kDataBegin) lane.data.emplace_back(index, std::move(open.maps));
}

void Constructs::end(const Moment& now, TargetEnd::Outcome outcome) {
  auto& stack = live_.lanes[now.lane].open;
  if (stack.empty()) return;
  if (outcome == TargetEnd::kImageRejected) {
    stack.back().work.image_rejected = true;
    return;
  }
  Open open = std::move(stack.back());
  stack.pop_back();
  if (outcome == TargetEnd::kFailed) return;
  const Placement placement = placement_of(open, outcome == TargetEnd::kOnDevice);
  close(now, std::move(open), placement, true);
}

void Constructs::start_afresh() {
  for (ConstructRuns& runs : process_.constructs) runs.is_shown = false;
  index_rows();
}

// Closes the constructs that were still open when the program ended.
void Constructs::finish(uint64_t time_ns) {
  const bool was_stopped = process_.ending == Ending::kSignalled
                               ? process_.status == SIGABRT
                               : process_.ending != Ending::kExited || process_.status != 0;
  const auto policy = process_.variables.find("OMP_TARGET_OFFLOAD");
  const bool is_mandatory =
      policy != process_.variables.end() && equals_ignoring_case(policy->second, "mandatory");
  for (auto& [index, lane] : live_.lanes) {
    for (Open& open : std::exchange(lane.open, {})) {
      const TargetBegin& record = open.record;
      const auto setup = live_.setups.find(record.module);
      const bool is_llvm = setup != live_.setups.end() &&
                           process_.setups[setup->second].toolchain == Toolchain::kLlvm;
      const bool could_offload =
          has(record, TargetBegin::kHasDevice) &&
          (record.construct != Construct::kRegion || has(record, TargetBegin::kHasImage));
      Placement placement = placement_of(open, could_offload);
      if (open.work.image_rejected ||
          (placement == Placement::kHost && was_stopped &&
           record.construct != Construct::kHostTeams && (is_llvm || is_mandatory))) {
        placement = Placement::kRefused;
      }
      if (auto conflict = data_.conflict_in(record.device, open.maps);
          conflict && open.stack && was_stopped && placement == Placement::kDevice) {
        conflict->stack = *open.stack;
        process_.map_conflict = conflict;
      }
      const Moment end{index, 0, time_ns, open.context};
      close(end, std::move(open), placement, false);
    }
  }
  // All the stacks that reach a region share its kernel, so its time is divided by their launches.
  for (ConstructRuns& row : process_.constructs) {
    for (const uint32_t index : row.kernels) {
      const Work& work = process_.work[index];
      const double share = static_cast<double>(row.launches) /
                           static_cast<double>(std::max(work.calls, row.launches));
      row.kernel_ns += to_count(static_cast<double>(work.times.total_ns()) * share);
    }
  }
}

const Constructs::Open* Constructs::on_device(uint32_t lane) const {
  const auto found = live_.lanes.find(lane);
  if (found == live_.lanes.end() || found->second.open.empty()) return nullptr;
  const Open& open = found->second.open.back();
  const bool needs_image = open.record.construct == Construct::kRegion;
  const bool reaches_device = open.record.construct == Construct::kDataEnd ||
                              (has(open.record, TargetBegin::kHasDevice) &&
                               (!needs_image || has(open.record, TargetBegin::kHasImage)));
  return reaches_device ? &open : nullptr;
}

Constructs::Open* Constructs::on_device(uint32_t lane) {
  return const_cast<Open*>(std::as_const(*this).on_device(lane));
}

uint64_t Constructs::own_time_of(uint32_t lane, const ApiFunction& function, uint64_t duration_ns) {
  Open* open = on_device(lane);
  if (open == nullptr) return duration_ns;
  if (function.api->has_target_regions)
    return duration_ns - std::min(duration_ns, open->inner_call_ns);
  // The OpenMP runtime calls a traced API, whose commands are then attributed to the regions.
  live_.device_is_traced = true;
  open->inner_call_ns += duration_ns;
  return duration_ns;
}

std::optional<StackId> Constructs::stack_on(uint32_t lane) const {
  const Open* open = on_device(lane);
  return open != nullptr && open->stack != StackId::kEmpty ? open->stack : std::nullopt;
}

std::optional<StackId> Constructs::any_stack() const {
  for (const auto& entry : live_.lanes) {
    if (const auto stack = stack_on(entry.first)) return stack;
  }
  return std::nullopt;
}

const ApiFunction* Constructs::allocator_on(uint32_t lane) const {
  const Open* open = on_device(lane);
  return open != nullptr ? &allocator_for(open->record.construct) : nullptr;
}

void Constructs::note_command(uint32_t lane, CommandKind kind, uint32_t work, uint64_t bytes,
                              uint32_t teams) {
  Open* open = on_device(lane);
  if (open == nullptr) return;
  add_copy(open->work, kind, bytes);
  if (kind != CommandKind::kKernel || open->record.construct != Construct::kRegion) return;
  ++open->work.launches;
  open->work.most_teams = std::max(open->work.most_teams, teams);
  add_kernel(open->work, work);
}

bool Constructs::note_failed_build(uint32_t lane) {
  Open* open = on_device(lane);
  if (open != nullptr) open->work.image_rejected = true;
  return open != nullptr;
}

}  // namespace gpuwhy::model
