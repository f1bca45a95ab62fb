#include "collect/cuda/contexts.hpp"

#include "collect/cuda/assertions.hpp"
#include "collect/cuda/card.hpp"
#include "collect/cuda/event_timing.hpp"
#include "collect/cuda/handles.hpp"
#include "collect/cuda/idle.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/pool_errors.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::ObjectKind;

GPUWHY_DRIVER(cuCtxGetCurrent);
GPUWHY_DRIVER(cuDevicePrimaryCtxGetState);

// Each library retains the context as it starts, which triggers a search of the loaded libraries.
// The searches are limited, since a program may retain it in every step.
constexpr uint64_t kMostSearches = 32;

constinit std::array<std::atomic<CUcontext>, 64> g_primary{};  // by device
constinit std::atomic<CUcontext> g_latest{nullptr};
constinit std::atomic<bool> g_has_several{false};

std::atomic<CUcontext>& primary_of(CUdevice device) {
  return g_primary[static_cast<size_t>(device) % g_primary.size()];
}

void note_end(CUcontext context) {
  if (context == nullptr) return;
  forget_kernel_names();
  forget_context(context);
  end_handles_of(context);
  record_now(format::Release{handle_of(context), ObjectKind::kContext});
}

// Each of these stores the context through its first parameter.
template <size_t kDevice>
bool note_start(const Call& call) {
  const Handle device = device_handle(call.argument<CUdevice>(kDevice));
  if (call.succeeded()) {
    CUcontext context = *call.as<CUcontext*>();
    watch_context(context);
    call.record([&](Recorder& recorder) {
      recorder.append(format::ContextStart{
          device, static_cast<uint32_t>(call.argument<CUdevice>(kDevice)), call.stack()});
    });
    CUcontext earlier = g_latest.exchange(context);
    if (earlier != nullptr && earlier != context) g_has_several = true;
    if (static constinit std::atomic<uint64_t> times{0}; times.fetch_add(1) < kMostSearches) {
      look_for_xla();
      watch_pool_errors();
      watch_assertions();
    }
  }
  if (!call.succeeded())
    call.describe_failure({.product = ObjectKind::kContext, .context = device});
  return call.succeeded();
}

void on_retain(const Call& call) {
  if (note_start<1>(call)) primary_of(call.argument<CUdevice>(1)) = *call.as<CUcontext*>();
}

template <size_t kDevice>
void on_create(const Call& call) {
  if (note_start<kDevice>(call)) record_creation(call, ObjectKind::kContext, call.as<void*>());
}

void before_destroy(const Call& call) { destroy_events_of(call.as<CUcontext>()); }
void before_release(const Call& call) { destroy_events_of(primary_of(call.as<CUdevice>())); }

void on_destroy(const Call& call) {
  if (call.succeeded()) note_end(call.as<CUcontext>());
}

void on_reset(const Call& call) {
  if (!call.succeeded()) return;
  call.record([](Recorder& /*recorder*/) {});
  note_end(primary_of(call.as<CUdevice>()).exchange(nullptr));
}

void on_release(const Call& call) {
  const OwnCalls own;
  unsigned flags = 0;
  int is_active = 1;
  if (call.succeeded()) driver_cuDevicePrimaryCtxGetState(call.as<CUdevice>(), &flags, &is_active);
  if (is_active == 0) note_end(primary_of(call.as<CUdevice>()).exchange(nullptr));
}

// A green context's streams are not part of the context that is watched.
void on_green_context(const Call& /*call*/) { note_unwatched_context(); }

constexpr std::array kHandlers = {
    Handler{"cuDevicePrimaryCtxRetain", on_retain},
    Handler{"cuDevicePrimaryCtxReset", on_reset, before_release},
    Handler{"cuDevicePrimaryCtxReset_v2", on_reset, before_release},
    Handler{"cuDevicePrimaryCtxRelease", on_release, before_release},
    Handler{"cuDevicePrimaryCtxRelease_v2", on_release, before_release},
    Handler{"cuCtxCreate_v2", on_create<2>},
    Handler{"cuCtxCreate_v3", on_create<4>},
    Handler{"cuCtxCreate_v4", on_create<3>},
    Handler{"cuCtxDestroy", on_destroy, before_destroy},
    Handler{"cuCtxDestroy_v2", on_destroy, before_destroy},
    Handler{"cuGreenCtxCreate", on_green_context},
};

}  // namespace

std::span<const Handler> context_handlers() { return kHandlers; }

bool has_had_several_contexts() { return g_has_several || is_attached(); }

CUcontext current_context() {
  const OwnCalls own;
  CUcontext context = nullptr;
  driver_cuCtxGetCurrent(&context);
  return context;
}

}  // namespace gpuwhy::collect::cuda
