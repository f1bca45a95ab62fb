#include "model/track/failures.hpp"

namespace gpuwhy::model {
namespace {

bool may_concern_memory(ErrorKind kind) {
  return kind == ErrorKind::kOutOfMemory || kind == ErrorKind::kOutOfHostMemory ||
         kind == ErrorKind::kOutOfResources || kind == ErrorKind::kBadSize;
}

}  // namespace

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
  if (is_fault && device_fault_) return device_fault_;
  const ObjectKind missing = is_fault ? ObjectKind::kSharedMemory : record.missing;
  const auto cause = last_to_fail_making_.find(missing);
  if (cause == last_to_fail_making_.end()) return std::nullopt;
  // A bad pointer is only a sign of a missing block, so it counts only if one is missing still.
  const Failure& earlier = process_.failures[cause->second];
  if (missing == ObjectKind::kSharedMemory && earlier.retried_calls == earlier.calls)
    return std::nullopt;
  return cause->second;
}

void Failures::add(const format::Failure& record, const Caller& caller) {
  const ApiFunction& function = caller.function;
  const StackId stack = caller.stack;
  if (function.role == Role::kQuery || record.vacuous) return;
  std::vector<BufferId> unused;
  const NameId kernel = objects_.resolve(record.operands, unused);
  const auto [entry, added] = groups_.try_emplace(
      {function.name, std::string(record.error), stack, kernel}, groups_.size());
  const size_t group = entry->second;
  if (added) {
    const auto cause = cause_of(record);
    const bool is_echo = cause.has_value();
    roots_.push_back(is_echo ? roots_[*cause] : group);
    snapshots_.emplace_back();
    process_.failures.push_back({.function = function.name,
                                 .error = std::string(record.error),
                                 .kernel = kernel != NameId::kNone ? objects_.text_of(kernel) : "",
                                 .role = function.role,
                                 .kind = record.kind,
                                 .product = record.product,
                                 .stack = stack,
                                 .first_ns = caller.time_ns,
                                 .is_echo = is_echo});
  }
  Failure& failure = process_.failures[group];
  const uint64_t launches = log_.launches_of(kernel);
  if (++failure.calls == 1 || launches != failure.launches_before) ++failure.streaks;
  failure.launches_before = launches;
  snapshots_[group] = {kernel, process_.history.now().commands, successful_builds()};
  if (failure.is_echo) ++process_.failures[roots_[group]].echoes;

  if (record.product != ObjectKind::kNone) last_to_fail_making_[record.product] = group;
  // A null buffer is a valid argument or a bad one, as the driver sees fit.
  if (record.product == ObjectKind::kBuffer) last_to_fail_making_[ObjectKind::kArgument] = group;
  if (record.kind == ErrorKind::kDeviceFault && !device_fault_) device_fault_ = group;
  if (!may_concern_memory(record.kind)) return;
  const bool by_pool =
      record.memory == MemoryKind::kTensor ||
      (record.product == ObjectKind::kSharedMemory && stacks_[stack].pool != Pool::kNone);
  by_pool ? note_pool_shortage(group, record, caller) : note_shortage(group, record, caller);
}

void Failures::take_account(Failure& failure, const format::Failure& record, const Caller& caller) {
  failure.account = objects_.account_for(record);
  failure.commands_before = process_.history.now().commands;
  failure.account->card = memory_.account_for(record, caller);
}

// A pool that is refused gives back what is idle and asks again, by other paths, and then perhaps
// gives up with an error of its own. Only its last word counts. The script may in turn try less,
// after other work, so the matter stays open until that line succeeds.
void Failures::note_pool_shortage(size_t group, const format::Failure& record,
                                  const Caller& caller) {
  uint64_t refused_bytes = 0;
  auto& open = pool_shortages_[stacks_[caller.stack].site_key()];
  std::erase_if(open, [&](const Shortage& earlier) {
    Failure& attempt = process_.failures[earlier.group];
    if (attempt.product != ObjectKind::kSharedMemory) return false;  // the pool's own error
    attempt.retried_calls += earlier.calls;
    refused_bytes = earlier.requested_bytes;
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
  if (!shortages_.empty() && shortages_.back().group != group &&
      !is_retry(process_.failures[group].stack)) {
    settle(false);
  }
  if (shortages_.empty() || shortages_.back().group != group) shortages_.push_back({group});
  shortages_.back() = {
      group,         shortages_.back().calls + 1, record.requested_bytes, record.operands,
      record.result, is_on_host(record.memory)};
  Failure& failure = process_.failures[group];
  failure.outgrew_last_allocation =
      last_allocation_.stack == failure.stack && last_allocation_.bytes < record.requested_bytes;
  if (failure.calls == failure.retried_calls + 1) take_account(failure, record, caller);
}

// The compiler may have made several calls of one line.
bool Failures::is_retry(StackId stack) const {
  const StackId failed = process_.failures[shortages_.back().group].stack;
  return stack == failed || (stacks_[stack].source_hash != 0 &&
                             stacks_[stack].source_hash == stacks_[failed].source_hash);
}

void Failures::settle(bool retried) {
  for (const Shortage& shortage : std::exchange(shortages_, {})) {
    if (retried) process_.failures[shortage.group].retried_calls += shortage.calls;
  }
}

// A pool frees its cache and asks for the same again. A probe asks the same line for less, and a
// fallback asks the next line; both for the variable that was left empty, where that is known.
bool Failures::makes_up_for_shortage(StackId stack, uint64_t bytes, bool on_host,
                                     Handle result) const {
  const Shortage& shortage = shortages_.back();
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
  last_allocation_ = {stack, 1, bytes};
  if (!pool_shortages_.empty() && !is_on_host(kind)) {
    const auto open = pool_shortages_.extract(stacks_[stack].site_key());
    for (const Shortage& shortage : open ? open.mapped() : std::vector<Shortage>()) {
      Failure& failure = process_.failures[shortage.group];
      failure.retried_calls += shortage.calls;
      if (failure.product != ObjectKind::kSharedMemory) ++failure.times_caught;
    }
  }
  if (shortages_.empty()) return;
  const Failure& failure = process_.failures[shortages_.back().group];
  if (failure.role == Role::kCreate) {
    settle(makes_up_for_shortage(stack, bytes, is_on_host(kind), result));
  }
}

void Failures::settle_command(const format::Operands& operands, NameId kernel) {
  const size_t group = shortages_.back().group;
  if (process_.failures[group].role == Role::kCreate) return;
  const format::Operands& failed = shortages_.back().operands;
  settle(process_.failures[group].role == Role::kEnqueue && kernel == snapshots_[group].kernel &&
         operands.source == failed.source && operands.target == failed.target);
}

void Failures::finish() {
  for (size_t group = 0; group < snapshots_.size(); ++group) {
    Failure& failure = process_.failures[group];
    const Snapshot& then = snapshots_[group];
    failure.launches_here = log_.launches_of(then.kernel, failure.stack);
    failure.launches_after = log_.launches_of(then.kernel) - failure.launches_before;
    failure.commands_followed = process_.history.now().commands > then.commands;
    failure.build_followed = successful_builds() > then.builds;
  }
}

}  // namespace gpuwhy::model
