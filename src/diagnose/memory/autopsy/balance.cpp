#include "diagnose/memory/autopsy/balance.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/support/failures.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::CardAccount;
using model::CardUser;
using model::Pool;

// A context usually takes about kUsualContextBytes, and up to kLargeContextBytes with a framework's
// modules.
constexpr uint64_t kUsualContextBytes = 600'000'000;
constexpr uint64_t kLargeContextBytes = 1'500'000'000;
// The driver cannot hand out the last of what it calls free, and on a full card a little is always
// stranded or idle. Smaller amounts than this are never blamed for a failure.
constexpr uint64_t kNoiseBytes = 64'000'000;
// The driver reserves addresses in larger steps than it is asked for.
constexpr uint64_t kAddressSlackBytes = 512'000'000;

uint64_t take(uint64_t& rest, uint64_t wanted) {
  const uint64_t taken = std::min(rest, wanted);
  rest -= taken;
  return taken;
}

uint64_t beyond(uint64_t amount, uint64_t floor) { return amount - std::min(amount, floor); }

std::string name_of(const std::vector<std::string>& command, uint32_t pid) {
  constexpr size_t kMaxBytes = 60;
  if (command.empty()) return fmt::format("process {}", pid);
  std::string name = model::file_name_of(command[0]);
  for (size_t i = 1; i < command.size() && name.size() + command[i].size() < kMaxBytes; ++i) {
    name += " " + command[i];
  }
  return fmt::format("{} (pid {})", name, pid);
}

// The other processes that the driver lists, or nothing if its list is unusable. In a container the
// list has pids from outside, so this process may have to be recognised by its size.
std::optional<std::vector<OtherProcess>> listed_others(const Balance& balance, uint64_t own_bytes) {
  const auto& users = balance.card.users;
  const auto has_own_pid = [&](const CardUser& user) { return user.pid == balance.process.pid; };
  const bool pids_hold = balance.card.is_for_context || std::ranges::any_of(users, has_own_pid);
  const CardUser* self = nullptr;
  for (const CardUser& user : users) {
    const bool may_be_self = pids_hold ? has_own_pid(user) : user.bytes >= own_bytes;
    if (may_be_self && (self == nullptr || user.bytes < self->bytes)) self = &user;
  }
  if (balance.card.is_for_context ? users.empty() : self == nullptr || self->bytes == 0)
    return std::nullopt;
  std::vector<OtherProcess> others;
  for (const CardUser& user : users) {
    if (&user == self || user.bytes == 0) continue;
    others.push_back(
        {name_of(pids_hold ? user.command : std::vector<std::string>(), user.pid), user.bytes});
  }
  return others;
}

std::vector<OtherProcess> traced_others(const model::Run& run, const Balance& balance) {
  std::vector<OtherProcess> others;
  for (const model::Process& other : run.processes) {
    const uint64_t when_ns = balance.card.unix_ns - other.start_unix_ns;
    const bool has_ended = other.ending != model::Ending::kUnknown &&
                           other.ending != model::Ending::kRunning && when_ns > other.duration_ns;
    if (&other == &balance.process || other.host != balance.process.host || has_ended ||
        balance.card.unix_ns < other.start_unix_ns || other.devices.empty() ||
        other.devices[0].name != balance.failure.account->device.name) {
      continue;
    }
    const auto& epochs = other.history.epochs;
    const auto next = std::partition_point(epochs.begin() + 1, epochs.end(),
                                           [&](const auto& e) { return e.time_ns <= when_ns; });
    if (const uint64_t bytes = next[-1].device_bytes; bytes > 0) {
      others.push_back({name_of(other.command, other.pid), bytes + kUsualContextBytes});
    }
  }
  return others;
}

uint64_t sum_of(const std::vector<OtherProcess>& others) {
  uint64_t bytes = 0;
  for (const OtherProcess& other : others) bytes += other.bytes;
  return bytes;
}

// If the driver lists no processes, the memory that was in use before this process began still
// reveals others.
void find_others(const model::Run& run, Balance& balance, uint64_t& rest) {
  const CardAccount& card = balance.card;
  const auto listed = listed_others(balance, card.total_bytes - card.free_bytes - rest);
  uint64_t room_bytes = rest;
  balance.others = listed ? *listed : traced_others(run, balance);
  if (!listed) {
    balance.others_estimated = true;
    const uint64_t own_context_bytes = card.is_for_context ? 0 : kUsualContextBytes;
    const uint64_t known_bytes = sum_of(balance.others);
    const uint64_t unseen_bytes = beyond(card.used_at_start_bytes, own_context_bytes + known_bytes);
    if (unseen_bytes > kLargeContextBytes - kUsualContextBytes) {
      balance.others.push_back({"processes that cannot be seen from here", unseen_bytes});
    }
    // A traced process may be on another card, so attribute to others only the memory that this
    // process's context could not explain.
    room_bytes =
        rest > kLargeContextBytes || card.is_for_context ? beyond(rest, own_context_bytes) : 0;
  }
  std::ranges::stable_sort(balance.others,
                           [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  for (OtherProcess& other : balance.others) other.bytes = take(room_bytes, other.bytes);
  std::erase_if(balance.others, [](const OtherProcess& other) { return other.bytes == 0; });
  balance.others_bytes = take(rest, sum_of(balance.others));
}

bool exceeds_address_space(const Balance& balance) {
  const model::MemoryAccount& account = *balance.failure.account;
  return account.address_space_limit_bytes != 0 &&
         (balance.card.is_for_context ||  // a context reserves many gigabytes of addresses
          account.address_space_bytes + balance.needed_bytes + kAddressSlackBytes >
              account.address_space_limit_bytes);
}

// A container that doubles its capacity needed only a little more than it already had.
bool container_would_have_fitted(const Balance& balance) {
  if (!balance.card.container) return false;
  const uint64_t old_bytes = balance.card.container->bytes;
  return balance.room_for_container() >=
         (balance.card.container->overshoots ? old_bytes + 1 : balance.requested_bytes);
}

}  // namespace

uint64_t Balance::idle_in_asking_pool() const {
  for (const model::PoolUse& pool : card.pools) {
    if (pool.pool == card.asker) return pool.idle_bytes();
  }
  return 0;
}

std::pair<Pool, uint64_t> Balance::largest_other_pool() const {
  std::pair<Pool, uint64_t> largest;
  for (const model::PoolUse& pool : card.pools) {
    const uint64_t bytes = pool.used_bytes ? pool.idle_bytes() : pool.reserved_bytes;
    if (pool.pool != card.asker && bytes > largest.second) largest = {pool.pool, bytes};
  }
  return largest;
}

uint64_t Balance::room_for_container() const {
  return beyond(card.free_bytes + idle_in_asking_pool() + card.live_bytes,
                card.container->others_peak_bytes);
}

Balance balance_of(const model::Run& run, const model::Process& process,
                   const model::Failure& failure) {
  const CardAccount& card = *failure.account->card;
  Balance balance{process, failure, card};
  balance.requested_bytes = card.kernel_local_bytes > 0
                                ? card.kernel_local_bytes * card.resident_threads
                                : failure.account->requested_bytes;
  balance.needed_bytes = card.is_for_context ? kUsualContextBytes
                         : failure.account->requested_bytes == 0
                             ? std::max(balance.requested_bytes, kNoiseBytes)
                             : std::max(balance.requested_bytes, card.refused_bytes);

  uint64_t rest = beyond(card.total_bytes - card.free_bytes, card.live_bytes);
  for (const model::PoolUse& pool : card.pools) {
    balance.idle_bytes += take(rest, pool.idle_bytes());
    if (pool.pool != Pool::kStreamOrdered) continue;
    uint64_t unseen_bytes = pool.used_bytes.value_or(0);
    for (const model::Holder& holder : card.holders) {
      if (holder.pool == Pool::kStreamOrdered) take(unseen_bytes, holder.bytes);
    }
    balance.graph_bytes = take(rest, unseen_bytes);
  }
  balance.stranded_bytes = take(rest, card.stranded_bytes);
  // A new context's own stacks are counted with it, in the figures for contexts above.
  constexpr uint64_t kDefaultStackBytes = 1024;
  const uint64_t usual_stack_bytes =
      std::min(card.stack_bytes, kDefaultStackBytes * card.resident_threads);
  balance.stack_bytes = take(rest, card.stack_bytes - usual_stack_bytes);
  constexpr uint64_t kDefaultHeapBytes = uint64_t{8} << 20U;
  if (card.heap_bytes > kDefaultHeapBytes && card.heap_bytes <= rest)
    balance.heap_bytes = take(rest, card.heap_bytes);
  find_others(run, balance, rest);
  balance.context_bytes = take(rest, kLargeContextBytes);
  balance.stack_bytes += take(balance.context_bytes, usual_stack_bytes);
  balance.managed_bytes = take(rest, card.managed_bytes);
  balance.unexplained_bytes = rest;
  return balance;
}

bool Balance::is_for_code() const {
  return requested_bytes == 0 && failure.launches_before == 0 &&
         10 * card.free_bytes < card.total_bytes &&
         model::contains_any(failure.function,
                             {"Func", "Kernel", "Module", "Library", "Occupancy"});
}

std::string cause_of(const Balance& balance) {
  const CardAccount& card = balance.card;
  const uint64_t shortfall_bytes = balance.shortfall_bytes();
  const bool has_room = balance.needed_bytes + kNoiseBytes <= card.free_bytes;
  const auto would_fit_with = [&](uint64_t bytes) {
    return !has_room && bytes >= std::max(shortfall_bytes, kNoiseBytes);
  };
  const bool is_launch = card.kernel_local_bytes > 0;
  const bool reserving_fits = !has_room && container_would_have_fitted(balance);

  // No buffer can be larger than the card, but a growing container may ask for more than it needs.
  if (balance.requested_bytes > card.total_bytes && !is_launch && !reserving_fits) {
    return "single-allocation-limit";
  }
  if (is_pools_own(balance.failure))
    return would_fit_with(balance.others_bytes) && shortfall_bytes > 0 ? "other-process"
                                                                       : "exhausted";
  if (shortfall_bytes == 0 && exceeds_address_space(balance)) return "address-space-limit";
  if (is_launch && balance.requested_bytes > std::max(card.free_bytes, card.stack_bytes))
    return "kernel-stack";
  if (balance.is_for_code() && balance.unexplained_bytes < card.live_bytes + balance.others_bytes)
    return balance.others_bytes > card.live_bytes ? "other-process" : "exhausted";
  if (reserving_fits) return "container-growth";
  const uint64_t idle_bytes = balance.idle_in_asking_pool();
  // A full pool always has a little idle. If the request is small too, joining those pieces would
  // only put the failure off.
  const bool is_slight = card.asker == Pool::kPyTorch && 10 * idle_bytes < card.live_bytes &&
                         50 * balance.needed_bytes < card.live_bytes;
  if (!is_slight &&
      (would_fit_with(idle_bytes) || idle_bytes >= std::max(balance.needed_bytes, kNoiseBytes))) {
    return "pool-fragmentation";
  }
  if (would_fit_with(balance.stranded_bytes) ||
      (has_room && balance.failure.account->requested_bytes > 0)) {
    return "fragmentation";
  }
  if (would_fit_with(balance.others_bytes)) return "other-process";
  if (would_fit_with(balance.largest_other_pool().second)) return "preallocation";
  const uint64_t foreign_bytes = balance.others_bytes + balance.unexplained_bytes;
  return has_room || would_fit_with(foreign_bytes) ? "unknown" : "exhausted";
}

}  // namespace gpuwhy::diagnose
