// Which failures are allocation-failed's, and so not api-error's.
#pragma once

#include "model/process.hpp"

namespace gpuwhy::diagnose {

// A driver keeps part of a device's memory for itself, and OpenCL does not say how much.
inline constexpr double kUsableShareOfDevice = 0.9;

inline bool exceeds_single_limit(const model::Failure& failure) {
  const uint64_t limit_bytes = failure.account->device.max_allocation_bytes;
  return limit_bytes != 0 && failure.account->largest_request_bytes > limit_bytes;
}

inline bool fills_device(const model::MemoryAccount& account, uint64_t held_bytes) {
  return account.device.memory_bytes != 0 &&
         static_cast<double>(held_bytes + account.requested_bytes) >
             kUsableShareOfDevice * static_cast<double>(account.device.memory_bytes);
}

inline bool exceeds_address_space(const model::MemoryAccount& account) {
  return account.address_space_limit_bytes != 0 &&
         account.address_space_bytes + account.requested_bytes > account.address_space_limit_bytes;
}

inline bool is_lack_of_memory(const model::Failure& failure) {
  if (!failure.account) return false;
  const model::MemoryAccount& account = *failure.account;
  if (failure.kind == model::ErrorKind::kBadSize) return exceeds_single_limit(failure);
  if (failure.kind != model::ErrorKind::kOutOfResources) return true;
  return exceeds_single_limit(failure) || exceeds_address_space(account) ||
         fills_device(account, account.used_bytes + account.untouched_bytes);
}

inline bool ran_out_of_memory(const model::Process& process) {
  return std::any_of(process.failures.begin(), process.failures.end(), [](const auto& failure) {
    return is_lack_of_memory(failure) && failure.retried_calls < failure.calls;
  });
}

}  // namespace gpuwhy::diagnose
