#include "model/track/failures.hpp"

namespace gpuwhy::model {
namespace {

constexpr size_t kMostSuspects = 2048;  // a model's step has some hundreds
constexpr size_t kMostStreams = 256;
constexpr size_t kMostUncomputed = 64;

// CUDA's per-thread stream has the same handle in every thread, so its key is made from the thread
// id.
Handle key_of(Handle stream, const Caller& caller) {
  constexpr uint64_t kPerThread = 2;
  return stream == Handle{kPerThread} ? Handle{~(uint64_t{caller.thread} + 1)} : stream;
}

bool may_concern_memory(ErrorKind kind) {
  return kind == ErrorKind::kOutOfMemory || kind == ErrorKind::kOutOfHostMemory ||
         kind == ErrorKind::kOutOfResources || kind == ErrorKind::kBadSize;
}

}  // namespace

Failures::Failures(Process& process, Live::Failures& live, const StackTable& stacks,
                   const Handles& handles, const WorkLog& log, Blocks& blocks)
    : process_(process),
      stacks_(stacks),
      handles_(handles),
      log_(log),
      blocks_(blocks),
      live_(live) {
  for (const Failure& each : process.failures) {
    groups_.try_emplace({each.function, each.error, each.stack, each.kernel}, groups_.size());
  }
}

uint64_t Failures::successful_builds() const {
  uint64_t builds = 0;
  for (const ApiFunction& function : process_.functions) {
    if (function.role == Role::kBuild) builds += function.calls - function.failed;
  }
  return builds;
}

// The earlier group that this failure is an echo of.
std::optional<size_t> Failures::cause_of(const format::Failure& record) const {
  const bool is_fault = record.kind == ErrorKind::kDeviceFault;
  if (is_fault && live_.device_fault) return live_.device_fault;
  const ObjectKind missing = is_fault ? ObjectKind::kSharedMemory : record.missing;
  const auto cause = live_.last_to_fail_making.find(missing);
  if (cause == live_.last_to_fail_making.end()) return std::nullopt;
  // A bad pointer only suggests that an allocation failed, so it counts as an echo only while some
  // failed allocation has not been retried successfully.
  const Failure& earlier = process_.failures[cause->second];
  if (missing == ObjectKind::kSharedMemory && earlier.retried_calls == earlier.calls)
    return std::nullopt;
  return cause->second;
}

std::vector<Overrun> Failures::overruns_of(const format::Failure& record) const {
  const format::Attempt& attempt = record.attempt;
  std::vector<Overrun> overruns;
  for (const bool is_target : {false, true}) {
    const Handle memory = is_target ? record.operands.target : record.operands.source;
    const Block* block = attempt.bytes > 0 ? handles_.block_at(memory) : nullptr;
    // The size of a view is not recorded, and physical memory may be mapped beside more of it.
    if (block == nullptr || handles_.is_view(memory) || block->kind == MemoryKind::kPhysical)
      continue;
    const uint64_t offset = !handles_.is_buffer_handle(memory) ? address_of(memory) - block->address
                            : is_target                        ? attempt.target_offset
                                                               : attempt.source_offset;
    if (attempt.bytes > block->bytes - std::min(offset, block->bytes))
      overruns.push_back({block->stack, block->bytes, offset, is_target});
  }
  return overruns;
}

void Failures::add(const format::Failure& record, const Caller& caller) {
  const ApiFunction& function = caller.function;
  const StackId stack = caller.stack;
  // Failed queries are ignored, except for lack of memory: a query about a kernel may make the
  // driver load it.
  const bool is_question = function.role == Role::kQuery &&
                           (record.kind != ErrorKind::kOutOfMemory || stack == StackId::kEmpty);
  if (is_question || record.vacuous) return;
  std::vector<Block*> buffers;
  const NameId name = handles_.resolve(record.operands, buffers);
  const std::string kernel = name != NameId::kNone ? handles_.text_of(name) : "";
  const auto [entry, added] = groups_.try_emplace(
      {function.name, std::string(record.error), stack, kernel}, process_.failures.size());
  const size_t group = entry->second;
  if (added) {
    const auto cause = cause_of(record);
    process_.failures.push_back({.function = function.name,
                                 .error = std::string(record.error),
                                 .kernel = kernel,
                                 .role = function.role,
                                 .kind = record.kind,
                                 .product = record.product,
                                 .stack = stack,
                                 .first_ns = caller.time_ns,
                                 .is_echo = cause.has_value(),
                                 .api = function.api,
                                 .root = cause ? process_.failures[*cause].root : group,
                                 .attempt = record.attempt,
                                 .overruns = overruns_of(record)});
  }
  Failure& failure = process_.failures[group];
  const uint64_t launches = log_.launches_of(kernel);
  if (++failure.calls == 1 || launches != failure.launches_before) ++failure.streaks;
  failure.launches_before = launches;
  failure.commands_then = process_.history.epochs.back().commands;
  failure.builds_then = successful_builds();
  if (failure.is_echo) ++process_.failures[failure.root].echoes;
  for (const Block* buffer : buffers) {
    if (!kernel.empty() && !buffer->given_to_kernel && live_.uncomputed.size() < kMostUncomputed)
      live_.uncomputed[buffer->id] = group;
  }

  if (record.product != ObjectKind::kNone) live_.last_to_fail_making[record.product] = group;
  // Drivers differ on whether a null buffer is a valid argument or a bad one.
  if (record.product == ObjectKind::kBuffer)
    live_.last_to_fail_making[ObjectKind::kArgument] = group;
  if (record.kind == ErrorKind::kDeviceFault && !live_.device_fault) {
    live_.device_fault = group;
    name_suspects(failure);
  }
  if (!may_concern_memory(record.kind)) return;
  const bool by_pool =
      record.memory == MemoryKind::kTensor ||
      (stacks_[stack].pool == Pool::kPyTorch && record.product == ObjectKind::kBuffer) ||
      (stacks_[stack].pool != Pool::kNone && record.requested_bytes > 0 &&
       (record.product == ObjectKind::kSharedMemory || record.product == ObjectKind::kNone));
  by_pool ? note_pool_shortage(group, record, caller) : note_shortage(group, record, caller);
}

void Failures::note_launch(Handle stream, uint32_t source, const Caller& caller) {
  auto& streams = live_.unconfirmed;
  stream = key_of(stream, caller);
  if (streams.size() >= kMostStreams && !streams.contains(stream))
    stream = Live::Failures::kAnyStream;
  auto& launches = streams[stream];
  const bool has_room = launches.size() < kMostSuspects || launches.contains(source);
  launches[has_room ? source : Live::Failures::kOthers] = caller.time_ns;
}

void Failures::note_arguments(const format::StreamCommand& launch, uint32_t source) {
  for (BadPointer& pointer : bad_pointers_.in(launch)) {
    auto& [unconfirmed, harmless] = live_.arguments[source];
    if ((harmless >> pointer.parameter & 1U) == 0 &&
        std::ranges::count(unconfirmed, pointer.parameter, &BadPointer::parameter) == 0)
      unconfirmed.push_back(std::move(pointer));
  }
}

void Failures::confirm_arguments(uint32_t source) {
  const auto entry = live_.arguments.find(source);
  if (entry == live_.arguments.end()) return;
  for (const BadPointer& pointer : std::exchange(entry->second.unconfirmed, {}))
    entry->second.harmless |= uint64_t{1} << pointer.parameter % 64;
}

// Confirms only the launches from before the wait began, since another thread may have launched a
// kernel during it.
void Failures::confirm(const format::StreamDone& record, const Caller& caller) {
  auto& streams = live_.unconfirmed;
  const Handle key = key_of(record.stream, caller);
  for (auto entry = record.is_every_stream ? streams.begin() : streams.find(key);
       entry != streams.end() && (record.is_every_stream || entry->first == key);) {
    std::erase_if(entry->second, [&](auto& launch) {
      if (launch.second <= caller.start_ns()) confirm_arguments(launch.first);
      return launch.second <= caller.start_ns();
    });
    entry = entry->second.empty() ? streams.erase(entry) : std::next(entry);
  }
}

void Failures::name_suspects(Failure& crash) const {
  std::set<uint32_t> sources;  // in the order in which each first ran
  for (const auto& [stream, launches] : live_.unconfirmed) {
    for (const auto& launch : launches) sources.insert(launch.first);
  }
  if (sources.size() > kMostSuspects || sources.contains(Live::Failures::kOthers)) return;
  for (const uint32_t source : sources) {
    const CommandSite& site = log_.sources()[source].site;
    crash.suspects.push_back({process_.work[site.work].name, site.stack});
    if (const auto entry = live_.arguments.find(source); entry != live_.arguments.end())
      crash.suspects.back().bad_pointers = entry->second.unconfirmed;
    // A null argument that has worked for this kernel, from any line, is a way to leave it out.
    for (const auto& [other, arguments] : live_.arguments) {
      if (log_.sources()[other].site.work != site.work) continue;
      std::erase_if(crash.suspects.back().bad_pointers, [harmless = arguments.harmless](
                                                            const BadPointer& pointer) {
        return pointer.kind == BadPointer::kNull && (harmless >> pointer.parameter % 64 & 1U) != 0;
      });
    }
  }
}

void Failures::take_account(Failure& failure, const format::Failure& record, const Caller& caller) {
  const Handle place = record.context != Handle::kNone ? record.context : record.operands.queue;
  std::vector<Block*> operands;
  handles_.resolve(record.operands, operands);
  failure.account = blocks_.account_for(record, handles_.device_of(place), operands, caller);
  failure.commands_before = process_.history.epochs.back().commands;
}

// When the driver refuses a pool, the pool frees its idle memory and retries by other paths, and
// may then give up with an error of its own. Only its last failure counts. The script may in turn
// retry with less, after other work, so the shortage stays open until that line succeeds.
void Failures::note_pool_shortage(size_t group, const format::Failure& record,
                                  const Caller& caller) {
  uint64_t refused_bytes = 0;
  auto& open = live_.pool_shortages[stacks_[caller.stack].site_key()];
  std::erase_if(open, [&](const Shortage& earlier) {
    Failure& attempt = process_.failures[earlier.group];
    if (attempt.product == ObjectKind::kNone) return false;  // the pool's own error
    attempt.retried_calls += earlier.calls;
    refused_bytes = earlier.requested_bytes != 0 ? earlier.requested_bytes : record.requested_bytes;
    return true;
  });
  if (open.empty() || open.back().group != group)
    open.push_back({group, 0, record.requested_bytes});
  ++open.back().calls;
  Failure& failure = process_.failures[group];
  if (failure.calls != failure.retried_calls + 1) return;
  take_account(failure, record, caller);
  if (failure.account->card && record.memory == MemoryKind::kTensor) {
    failure.account->card->refused_bytes = refused_bytes;
  }
}

void Failures::note_shortage(size_t group, const format::Failure& record, const Caller& caller) {
  if (!live_.shortages.empty() && live_.shortages.back().group != group &&
      !is_retry(process_.failures[group].stack)) {
    settle(false);
  }
  if (live_.shortages.empty() || live_.shortages.back().group != group)
    live_.shortages.push_back({group});
  live_.shortages.back() = {
      group,         live_.shortages.back().calls + 1, record.requested_bytes, record.operands,
      record.result, is_on_host(record.memory)};
  Failure& failure = process_.failures[group];
  failure.outgrew_last_allocation = live_.last_allocation.stack == failure.stack &&
                                    live_.last_allocation.bytes < record.requested_bytes;
  if (failure.calls == failure.retried_calls + 1) take_account(failure, record, caller);
}

// Compares source lines as well as stacks, since the compiler may have emitted several calls for
// one line.
bool Failures::is_retry(StackId stack) const {
  const StackId failed = process_.failures[live_.shortages.back().group].stack;
  return stack == failed || (stacks_[stack].source_hash != 0 &&
                             stacks_[stack].source_hash == stacks_[failed].source_hash);
}

void Failures::note_read(Handle buffer) {
  const Block* block = handles_.block_at(buffer);
  if (block == nullptr) return;
  const auto entry = live_.uncomputed.extract(block->id);
  if (entry && !block->given_to_kernel) process_.failures[entry.mapped()].was_output_read = true;
}

void Failures::settle(bool retried) {
  for (const Shortage& shortage : std::exchange(live_.shortages, {})) {
    if (retried) process_.failures[shortage.group].retried_calls += shortage.calls;
  }
}

// Whether this allocation recovers from the last shortage. A pool frees its cache and asks for the
// same size again. A probe asks for less from the same line, and a fallback asks from another line
// of the same function. Both must store into the variable that the failure left empty, where that
// is known.
bool Failures::makes_up_for_shortage(StackId stack, uint64_t bytes, bool on_host,
                                     Handle result) const {
  const Shortage& shortage = live_.shortages.back();
  if (bytes == shortage.requested_bytes && on_host == shortage.on_host) return true;
  if (result != shortage.result) return false;
  const Stack& now = stacks_[stack];
  const Stack& then = stacks_[process_.failures[shortage.group].stack];
  const bool is_fallback = result != Handle::kNone && then.container == ContainerCall::kNone &&
                           now.site != nullptr && then.site != nullptr &&
                           now.site->function == then.site->function &&
                           now.site->line != then.site->line;
  return is_retry(stack) || is_fallback;
}

void Failures::note_allocation(StackId stack, uint64_t bytes, MemoryKind kind, Handle result) {
  live_.last_allocation = {stack, 1, bytes};
  if (!live_.pool_shortages.empty() && !is_on_host(kind)) {
    const auto open = live_.pool_shortages.extract(stacks_[stack].site_key());
    for (const Shortage& shortage : open ? open.mapped() : std::vector<Shortage>()) {
      Failure& failure = process_.failures[shortage.group];
      failure.retried_calls += shortage.calls;
      if (failure.product != ObjectKind::kSharedMemory) ++failure.times_caught;
    }
  }
  if (live_.shortages.empty()) return;
  const Failure& failure = process_.failures[live_.shortages.back().group];
  if (failure.role == Role::kCreate) {
    settle(makes_up_for_shortage(stack, bytes, is_on_host(kind), result));
  }
}

void Failures::settle_command(const format::Operands& operands, NameId kernel) {
  const size_t group = live_.shortages.back().group;
  if (process_.failures[group].role == Role::kCreate) return;
  const format::Operands& failed = live_.shortages.back().operands;
  settle(process_.failures[group].role == Role::kEnqueue &&
         (kernel != NameId::kNone ? handles_.text_of(kernel) : "") ==
             process_.failures[group].kernel &&
         operands.source == failed.source && operands.target == failed.target);
}

void Failures::finish() {
  for (Failure& failure : process_.failures) {
    failure.launches_here = log_.launches_of(failure.kernel, failure.stack);
    failure.launches_after = log_.launches_of(failure.kernel) - failure.launches_before;
    failure.commands_followed = process_.history.epochs.back().commands > failure.commands_then;
    failure.build_followed = successful_builds() > failure.builds_then;
  }
}

}  // namespace gpuwhy::model
