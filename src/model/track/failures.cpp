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

void Failures::add(const format::Failure& record, const ApiFunction& function, StackId stack) {
  if (function.role == Role::kQuery || record.vacuous) return;
  std::vector<BufferId> unused;
  const NameId kernel = objects_.resolve(record.operands, unused);
  const auto [entry, added] = groups_.try_emplace(
      {function.name, std::string(record.error), stack, kernel}, groups_.size());
  const size_t group = entry->second;
  if (added) {
    const auto cause = last_to_fail_making_.find(record.missing);
    const bool is_echo = cause != last_to_fail_making_.end();
    roots_.push_back(is_echo ? roots_[cause->second] : group);
    snapshots_.emplace_back();
    process_.failures.push_back({.function = function.name,
                                 .error = std::string(record.error),
                                 .kernel = kernel != NameId::kNone ? objects_.text_of(kernel) : "",
                                 .role = function.role,
                                 .kind = record.kind,
                                 .product = record.product,
                                 .stack = stack,
                                 .is_echo = is_echo});
  }
  Failure& failure = process_.failures[group];
  const uint64_t launches = queues_.launches_of(kernel);
  if (++failure.calls == 1 || launches != failure.launches_before) ++failure.streaks;
  failure.launches_before = launches;
  snapshots_[group] = {kernel, process_.history.now().commands, successful_builds()};
  if (failure.is_echo) ++process_.failures[roots_[group]].echoes;

  if (record.product != ObjectKind::kNone) last_to_fail_making_[record.product] = group;
  // A null buffer is a valid argument or a bad one, as the driver sees fit.
  if (record.product == ObjectKind::kBuffer) last_to_fail_making_[ObjectKind::kArgument] = group;
  if (may_concern_memory(record.kind)) note_shortage(group, record);
}

void Failures::note_shortage(size_t group, const format::Failure& record) {
  if (short_of_memory_ && short_of_memory_->group != group) settle(false);
  const uint64_t earlier_calls = short_of_memory_ ? short_of_memory_->calls : 0;
  short_of_memory_ = {group, earlier_calls + 1, record.requested_bytes, record.operands};
  Failure& failure = process_.failures[group];
  failure.outgrew_last_allocation =
      last_allocation_.stack == failure.stack && last_allocation_.bytes < record.requested_bytes;
  if (failure.calls == failure.retried_calls + 1) failure.account = objects_.account_for(record);
}

void Failures::settle(bool retried) {
  if (retried) process_.failures[short_of_memory_->group].retried_calls += short_of_memory_->calls;
  short_of_memory_.reset();
}

// A pool frees its cache and asks for the same again; a probe asks the same line for less.
void Failures::note_allocation(StackId stack, uint64_t bytes) {
  last_allocation_ = {stack, 1, bytes};
  if (!short_of_memory_) return;
  const Failure& failure = process_.failures[short_of_memory_->group];
  if (failure.role == Role::kCreate) {
    settle(stack == failure.stack || bytes == short_of_memory_->requested_bytes);
  }
}

void Failures::settle_command(const format::Operands& operands, NameId kernel) {
  const size_t group = short_of_memory_->group;
  if (process_.failures[group].role == Role::kCreate) return;
  const format::Operands& failed = short_of_memory_->operands;
  settle(process_.failures[group].role == Role::kEnqueue && kernel == snapshots_[group].kernel &&
         operands.source == failed.source && operands.target == failed.target);
}

void Failures::finish() {
  for (size_t group = 0; group < snapshots_.size(); ++group) {
    Failure& failure = process_.failures[group];
    const Snapshot& then = snapshots_[group];
    failure.launches_here = queues_.launches_of(then.kernel, failure.stack);
    failure.launches_after = queues_.launches_of(then.kernel) - failure.launches_before;
    failure.commands_followed = process_.history.now().commands > then.commands;
    failure.build_followed = successful_builds() > then.builds;
  }
}

}  // namespace gpuwhy::model
