#include "collect/cuda/subscription.hpp"

#include <pthread.h>

#include <array>
#include <cstdio>

#include "collect/cuda/calls.hpp"
#include "collect/cuda/cuda.hpp"
#include "collect/cuda/timing.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::Notice;
using format::NoticeKind;

GPUWHY_CUPTI(cuptiEnableCallback);
GPUWHY_CUPTI(cuptiGetResultString);
GPUWHY_CUPTI(cuptiSubscribe);

constinit std::atomic<bool> g_tracing{false};
constinit CUpti_SubscriberHandle g_subscriber = nullptr;

void dispatch(void* /*own_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
              const void* data) {
  if (OwnCalls::are_being_made()) return;
  if (is_tracing()) on_callback(domain, id, data);
  call_guest(domain, id, data);
}

void subscribe() {
  const OwnCalls own;
  if (!load_cupti()) {
    std::array<char, 16> major{};
    snprintf(major.data(), major.size(), "%d", driver_major_version());
    return record_now(Notice{NoticeKind::kNoCupti, major.data()});
  }
  bind_functions();
  if (const CUptiResult status = real_cuptiSubscribe(&g_subscriber, dispatch, nullptr)) {
    const char* error = "an unknown error";
    real_cuptiGetResultString(status, &error);
    g_subscriber = nullptr;
    return record_now(Notice{NoticeKind::kCuptiRefused, error});
  }
  g_tracing = true;
  for (const CUpti_CallbackDomain domain :
       {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_RESOURCE}) {
    for (CUpti_CallbackId id = 0; id < kMaxCallbackIds; ++id) {
      if (is_traced(domain, id)) real_cuptiEnableCallback(1U, g_subscriber, domain, id);
    }
  }
  start_timing();
}

}  // namespace

bool is_tracing() { return g_tracing.load(std::memory_order_relaxed); }
CUpti_SubscriberHandle subscriber() { return g_subscriber; }

// Not pthread_once: CUPTI may start the driver, which comes back here.
void start() {
  static constinit std::atomic<bool> started{false};
  if (!started.exchange(true)) subscribe();
  // Again in a forked child, if a guest had subscribed before the driver started.
  if (g_subscriber != nullptr) g_tracing = true;
}

void stop_after_fork() {
  g_tracing = false;
  forget_timing_after_fork();
}

}  // namespace gpuwhy::collect::cuda
