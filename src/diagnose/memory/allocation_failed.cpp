// allocation-failed: a call ran out of memory, and the program did not recover.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/libraries/jax_tracing.hpp"
#include "diagnose/libraries/large_results.hpp"
#include "diagnose/libraries/library.hpp"
#include "diagnose/libraries/python.hpp"
#include "diagnose/memory/autopsy/autopsy.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/failures.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/plots.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::allocation_failed {
namespace {

using model::Failure;
using model::MemoryAccount;

constexpr size_t kHoldersShown = 5;

struct Case {
  const model::Process* process;
  const Failure* failure;
  std::string cause;
  uint64_t calls;

  [[nodiscard]] double weight() const {
    return static_cast<double>(failure->account->requested_bytes);
  }
  void absorb(const Case& other) { calls += other.calls; }
};

// Buffers that no command has used count only if the others cannot explain the failure, because a
// lazy driver has not allocated their memory yet.
uint64_t held_bytes_of(const MemoryAccount& account) {
  return account.used_bytes +
         (fills_device(account, account.used_bytes) ? 0 : account.untouched_bytes);
}

// Such a failure is about host memory, so the device's memory is irrelevant.
bool is_for_pinning(const Failure& failure) {
  return failure.product == model::ObjectKind::kPinnedBuffer &&
         failure.kind == model::ErrorKind::kOutOfHostMemory;
}

// A search for the batch size fails a few times, and cuDNN's search for an algorithm many times.
// Any other script that catches the error again and again is dropping work.
bool loses_work_each_time(const Failure& failure, const model::Stack& stack) {
  constexpr uint64_t kLongestSearch = 5;
  return failure.times_caught > kLongestSearch &&
         std::ranges::none_of(stack.frames, [](const model::Frame* frame) {
           return frame->function.find("cudnn") != std::string::npos;
         });
}

bool is_recovered(const Failure& failure, const model::Stack& stack) {
  if (loses_work_each_time(failure, stack)) return false;
  const bool found_its_limit = failure.outgrew_last_allocation && failure.calls == 1 &&
                               failure.commands_followed &&
                               !(failure.account->card && failure.account->card->container);
  return failure.echoes == 0 && (failure.retried_calls == failure.calls || found_its_limit);
}

// What a pool does after a refusal cannot be seen, so a refusal counts only if it was raised as an
// error and the process then failed. JAX warns at the allocating line, and may raise the error some
// lines later.
const Failure* fatal_in_pool(const model::Process& process) {
  constexpr uint64_t kLongestDelayNs =
      30'000'000'000;  // JAX waits 10 s for memory before each warning.
  if (process.ending == model::Ending::kExited && process.status == 0) return nullptr;
  const auto is_warning = [](const Failure& failure) {
    return failure.function.ends_with("allocator");
  };
  const Failure* warning = nullptr;
  const Failure* fatal = nullptr;
  for (const Failure& failure : process.failures) {
    if (!is_pools_own(failure)) continue;
    if (warning != nullptr && failure.first_ns > warning->first_ns + kLongestDelayNs)
      warning = nullptr;
    if (is_warning(failure) && warning == nullptr) warning = &failure;
    if (!is_warning(failure))
      fatal = warning != nullptr ? std::exchange(warning, nullptr) : &failure;
  }
  return fatal != nullptr && process.duration_ns <= fatal->first_ns + 2 * kLongestDelayNs ? fatal
                                                                                          : nullptr;
}

std::string cause_of(const model::Run& run, const model::Process& process, const Failure& failure) {
  const MemoryAccount& account = *failure.account;
  if (account.card) return cause_of(balance_of(run, process, failure));
  if (is_for_pinning(failure))
    return exceeds_address_space(account) ? "address-space-limit" : "unknown";
  const bool full = fills_device(account, held_bytes_of(account));
  if (exceeds_single_limit(failure)) return "single-allocation-limit";
  if (exceeds_address_space(account) && (!full || account.device.uses_host_memory)) {
    return "address-space-limit";
  }
  return full ? "exhausted" : "unknown";
}

void explain(const Case& found, Finding& finding) {
  const MemoryAccount& account = *found.failure->account;
  const std::string request = size_text(account.requested_bytes);
  const std::string held = size_text(held_bytes_of(account));
  const std::string capacity = size_text(account.device.memory_bytes);
  if (found.cause == "single-allocation-limit") {
    finding.title = fmt::format("A buffer of {} is over the device's limit for one buffer",
                                size_text(account.largest_request_bytes));
    finding.detail += fmt::format(
        " It asked for {} bytes. {} allows {} in one buffer, however much of its {} is free.",
        count_text(account.largest_request_bytes), account.device.name,
        count_text(account.device.max_allocation_bytes), capacity);
    finding.fix = fills_device(account, held_bytes_of(account))
                      ? "Work through the data one part at a time, each within "
                        "CL_DEVICE_MAX_MEM_ALLOC_SIZE. All the parts would not fit at once."
                      : "Split the data over several buffers, each within "
                        "CL_DEVICE_MAX_MEM_ALLOC_SIZE, or work through it in parts.";
  } else if (found.cause == "address-space-limit") {
    finding.title = fmt::format("The process's address-space limit refused {}", request);
    finding.detail += fmt::format(" The process may map {} in all, and had mapped {}.",
                                  size_text(account.address_space_limit_bytes),
                                  size_text(account.address_space_bytes));
    finding.fix =
        "Lift the limit: ulimit -v unlimited, or the virtual-memory limit of your batch job.";
  } else if (found.cause == "exhausted") {
    finding.title =
        fmt::format("The program's own buffers fill the device: {} more did not fit", request);
    finding.detail +=
        fmt::format(" Buffers held {} of the {} on {}.", held, capacity, account.device.name);
    finding.fix =
        2 * account.deferred_bytes > account.used_bytes
            ? "Most of these were released, and are held by pending commands. Wait for the queue "
              "before asking for more."
            : "Release buffers that are no longer needed before this call, starting with the "
              "largest above, or work through the data in parts that fit.";
  } else if (is_for_pinning(*found.failure)) {
    finding.title = fmt::format("The driver could not pin {} of host memory", request);
    finding.fix =
        "Pin less at once: stage the data through one buffer of a few hundred megabytes. Check "
        "ulimit -l and the memory limit of your batch job, and free pinned blocks that are "
        "finished with.";
  } else if (account.device.memory_bytes == 0) {
    finding.title = fmt::format("{} could not give {}", found.failure->function, request);
    finding.detail +=
        fmt::format(" The program's other blocks held {}. The device's size is not known.", held);
    finding.fix =
        "Check the size. If it is right, free what is no longer needed before this call, or work "
        "through the data in parts.";
  } else {
    finding.title = fmt::format("{} ran out of memory", found.failure->function);
    finding.detail += fmt::format(
        " It needed {} of new buffers, and the program's others held only {} of the {} on {}.",
        request, held, capacity, account.device.name);
    finding.fix =
        found.failure->kind == model::ErrorKind::kOutOfHostMemory
            ? "The driver lacked host memory. Check the limits of the process and of its batch job."
            : "The driver does not show what else holds the device's memory. Look for other "
              "processes on it (nvidia-smi, rocm-smi).";
  }
}

void mention_buffers(const MemoryAccount& account, Finding& finding) {
  for (const auto& share : account.requested) {
    finding.mentions.push_back({fmt::format("{} asked for", size_text(share.bytes)), share.stack});
  }
  for (size_t i = 0; i < std::min(kHoldersShown, account.holders.size()); ++i) {
    const model::Share& share = account.holders[i];
    if (share.bytes < account.holders.front().bytes / 100) break;
    finding.mentions.push_back(
        {fmt::format("{} held in {}", size_text(share.bytes), count_text(share.count, "buffer")),
         share.stack});
  }
}

// Describes the failure from the program's buffers alone, for a driver that does not report free
// memory.
void reckon_from_buffers(const Case& found, Finding& finding) {
  const Failure& failure = *found.failure;
  const MemoryAccount& account = *failure.account;
  const uint64_t held_bytes = held_bytes_of(account);
  finding.detail = fmt::format("{} returned {}.", failure.function, failure.error);
  if (!account.requested.empty()) {
    finding.detail +=
        " This driver gives a buffer its memory when a command first uses it, so the "
        "error comes here and not where the buffer was created.";
  }
  explain(found, finding);
  if (found.cause != "single-allocation-limit" || !account.requested.empty()) {
    mention_buffers(account, finding);
    finding.plots = {plot_device_memory(*found.process)};
  }
  finding.evidence = {{fact::requested_bytes, account.requested_bytes},
                      {fact::free_bytes, account.device.memory_bytes -
                                             std::min(held_bytes, account.device.memory_bytes)},
                      {fact::stranded_bytes, uint64_t{0}},
                      {fact::estimated, true},
                      {fact::held_bytes, held_bytes},
                      {fact::device_bytes, account.device.memory_bytes},
                      {fact::max_allocation_bytes, account.device.max_allocation_bytes},
                      {fact::error, failure.error}};
}

// For an attached process. Most of the card's memory was allocated before gpuwhy attached, so no
// cause can be ruled out.
void say_what_is_known(const Failure& failure, Finding& finding) {
  const MemoryAccount& account = *failure.account;
  finding.cause = "unknown";
  finding.title = fmt::format("{} could not get {} of device memory", failure.function,
                              size_text(account.requested_bytes));
  finding.detail = fmt::format("It returned {}.", failure.error);
  if (account.card)
    finding.detail += fmt::format(" The GPU had {} free.", size_text(account.card->free_bytes));
  finding.detail += " Who holds the memory from before gpuwhy attached is not known.";
  finding.fix = "Start the program under gpuwhy run, for an account of the whole GPU.";
  finding.evidence = {{fact::requested_bytes, account.requested_bytes},
                      {fact::error, failure.error}};
}

// A cache counts if it has several entries, and holds more than was asked for.
void blame_cache(const model::Process& process, const Failure& failure,
                 const model::StackTable& stacks, Finding& finding) {
  const KnownLeak* cache = nullptr;
  int64_t bytes = 0;
  double blocks = 0;
  for (const model::Holding& each : process.history.holdings) {
    const KnownLeak* known = each.is_on_host() ? nullptr : device_cache_in(stacks[each.stack]);
    if (known == nullptr || !each.is_reserve) continue;
    cache = known;
    bytes += each.peak;
    blocks += each.peak_count;
  }
  if (blocks < 2 || static_cast<uint64_t>(bytes) < failure.account->requested_bytes ||
      2 * static_cast<uint64_t>(bytes) < failure.account->card->live_bytes)
    return;
  finding.detail += " It grew mostly for what the library keeps in a cache.";
  finding.fix = cache->fix;
  finding.evidence.emplace_back(fact::kept_by, "library");
}

Finding describe(const model::Run& run, const Case& found) {
  Finding finding{.cause = found.cause,
                  .stack = found.failure->stack,
                  .memory = Memory::kDevice,
                  .moment_ns = found.failure->first_ns};
  if (found.process->was_attached()) {
    say_what_is_known(*found.failure, finding);
  } else if (found.failure->account->card) {
    write_autopsy(balance_of(run, *found.process, *found.failure), run.stacks, finding);
    if (found.cause == "exhausted" || found.cause == "fragmentation") {
      blame_cycles(*found.process, *found.failure, run.stacks, finding);
      blame_cache(*found.process, *found.failure, run.stacks, finding);
    }
    if (found.cause == "exhausted" || found.cause == "fragmentation" ||
        found.cause == "single-allocation-limit")
      blame_large_results(*found.failure, run.stacks, finding);
    if (is_pools_own(*found.failure) && found.cause != "other-process")
      blame_saved_values(*found.process, run.stacks, finding);
    finding.plots = {plot_device_memory(*found.process)};
  } else {
    reckon_from_buffers(found, finding);
  }
  const Failure& failure = *found.failure;
  const bool fills_addresses =
      finding.cause == "address-space-limit" &&
      2 * held_bytes_of(*failure.account) >= failure.account->address_space_bytes;
  finding.is_own_doing =
      finding.cause == "exhausted" || finding.cause == "fragmentation" || fills_addresses;
  if (reword_if_negative(
          std::max(failure.account->requested_bytes, failure.account->largest_request_bytes),
          finding))
    finding.detail.insert(0, fmt::format("{} returned {}. ", failure.function, failure.error));
  if (found.calls > 1) {
    finding.detail += fmt::format(" {} calls failed in all.", count_text(found.calls));
  }
  finding.evidence.emplace_back(fact::calls, found.calls);
  return finding;
}

}  // namespace

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  const auto add = [&](const Case& found) {
    merger.add(run.stacks[found.failure->stack].site_key() + found.cause, found);
  };
  for (const model::Process& process : run.processes) {
    std::vector<Case> shortages;
    for (const Failure& failure : process.failures) {
      if (!is_lack_of_memory(failure) || is_recovered(failure, run.stacks[failure.stack])) continue;
      if (is_pools_own(failure) && &failure != fatal_in_pool(process)) continue;
      const Case found{&process, &failure, cause_of(run, process, failure),
                       failure.calls - (failure.times_caught > 0 ? 0 : failure.retried_calls)};
      found.cause == "single-allocation-limit" ? add(found) : shortages.push_back(found);
    }
    if (shortages.empty()) continue;
    // Once memory is short, call after call fails, and the first failure represents the rest. But
    // if work continued after it, the last failure may have another cause, and is the one that
    // ended the program.
    const Failure& last = *shortages.back().failure;
    const bool went_on =
        last.account->card && last.commands_before > shortages[0].failure->commands_before;
    const auto later = std::ranges::find_if(shortages, [&](const Case& found) {
      return went_on && found.failure->commands_before == last.commands_before;
    });
    for (auto found = shortages.begin() + 1; found != shortages.end(); ++found) {
      if (found != later) (found < later ? shortages[0] : *later).absorb(*found);
    }
    add(shortages[0]);
    if (later != shortages.end()) add(*later);
  }
  std::vector<Finding> findings =
      merger.findings([&](const Case& found) { return describe(run, found); });
  std::ranges::move(host_exhaustion::find(run), std::back_inserter(findings));
  return findings;
}

}  // namespace gpuwhy::diagnose::allocation_failed
