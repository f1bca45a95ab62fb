#include "collect/cuda/calls.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include "collect/core/api_call.hpp"
#include "collect/cuda/card.hpp"
#include "collect/cuda/counters.hpp"
#include "collect/cuda/errors.hpp"
#include "collect/cuda/gate.hpp"
#include "collect/cuda/handles.hpp"
#include "collect/cuda/kernels.hpp"
#include "collect/cuda/timing.hpp"

namespace gpuwhy::collect::cuda {
namespace {

using format::Role;

GPUWHY_CUPTI(cuptiGetCallbackName);

struct Family {
  std::string_view prefix;  // after "cuda" or "cu"
  Role role;
};

// Other functions only ask or set something. Frameworks call those ten times for each launch.
constexpr std::array kFamilies = {
    Family{"Malloc", Role::kCreate},
    Family{"MemAlloc", Role::kCreate},
    Family{"MemHostAlloc", Role::kCreate},
    Family{"HostAlloc", Role::kCreate},
    Family{"MemHostRegister", Role::kCreate},
    Family{"HostRegister", Role::kCreate},
    Family{"MemCreate", Role::kCreate},
    Family{"MemMap", Role::kCreate},
    Family{"MemPoolCreate", Role::kCreate},
    Family{"ArrayCreate", Role::kCreate},
    Family{"Array3DCreate", Role::kCreate},
    Family{"MipmappedArrayCreate", Role::kCreate},
    Family{"CtxCreate", Role::kCreate},
    Family{"DevicePrimaryCtxRetain", Role::kCreate},
    Family{"CtxSetLimit", Role::kCreate},
    Family{"DeviceSetLimit", Role::kCreate},
    Family{"StreamCreate", Role::kCreate},
    Family{"EventCreate", Role::kCreate},
    Family{"GraphCreate", Role::kCreate},
    Family{"GraphClone", Role::kCreate},
    Family{"GraphInstantiate", Role::kCreate},
    Family{"StreamBeginCapture", Role::kCreate},
    Family{"StreamEndCapture", Role::kCreate},
    Family{"ProfilerSt", Role::kQuery},
    Family{"ModuleLoad", Role::kBuild},
    Family{"LibraryLoad", Role::kBuild},
    Family{"LinkAdd", Role::kBuild},
    Family{"LinkComplete", Role::kBuild},
    Family{"Launch", Role::kEnqueue},
    Family{"GraphLaunch", Role::kEnqueue},
    Family{"Memcpy", Role::kEnqueue},
    Family{"Memset", Role::kEnqueue},
    Family{"MemPrefetch", Role::kEnqueue},
    Family{"EventRecord", Role::kEnqueue},
    Family{"StreamWaitEvent", Role::kEnqueue},
    Family{"StreamAddCallback", Role::kEnqueue},
    Family{"DeviceSynchronize", Role::kWait},
    Family{"CtxSynchronize", Role::kWait},
    Family{"StreamSynchronize", Role::kWait},
    Family{"EventSynchronize", Role::kWait},
    Family{"Free", Role::kRelease},
    Family{"MemFree", Role::kRelease},
    Family{"MemHostUnregister", Role::kRelease},
    Family{"HostUnregister", Role::kRelease},
    Family{"MemRelease", Role::kRelease},
    Family{"MemUnmap", Role::kRelease},
    Family{"MemPoolDestroy", Role::kRelease},
    Family{"ArrayDestroy", Role::kRelease},
    Family{"MipmappedArrayDestroy", Role::kRelease},
    Family{"CtxDestroy", Role::kRelease},
    Family{"DeviceReset", Role::kRelease},
    Family{"StreamDestroy", Role::kRelease},
    Family{"EventDestroy", Role::kRelease},
    Family{"GraphDestroy", Role::kRelease},
    Family{"GraphExecDestroy", Role::kRelease},
    Family{"ModuleUnload", Role::kRelease},
    Family{"LibraryUnload", Role::kRelease},
};

struct Binding {
  format::Function function;  // with no name, it is not traced
  const Handler* handler = nullptr;
  bool has_own_default_stream = false;
  bool is_gated = false;  // which it can be without being traced
};
using Bindings = std::array<Binding, kMaxCallbackIds>;
constinit Bindings g_driver{};
constinit Bindings g_runtime{};

// The outermost traced call that the thread is in.
struct ThreadCall {
  const format::Function* function;
  uint32_t depth;
  uint32_t own_calls;
  uint64_t start_ns;
  uint64_t unrecorded_since_ns;
  bool recorded;
  bool timed;
  format::Failure failure;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadCall t_call{};

std::string_view without_version(std::string_view name) {
  return {name.data(), std::min(name.find('_'), name.size())};
}

const Handler* handler_of(std::string_view name) {
  for (const auto handlers : {memory_handlers(), handle_handlers(), kernel_handlers(),
                              launch_handlers(), transfer_handlers(), graph_handlers()}) {
    for (const Handler& handler : handlers) {
      if (handler.function == name) return &handler;
    }
  }
  return nullptr;
}

// `name` is like "cuMemcpyDtoH_v2_ptds", "cudaMemcpy_ptds_v7000" or "__cudaLaunchKernel_v13000".
Binding binding_of(std::string_view name, bool is_runtime) {
  if (name.starts_with("__")) name.remove_prefix(2);
  Binding binding{.has_own_default_stream = name.find("_pt") != std::string_view::npos};
  if (!is_runtime)
    binding.handler = handler_of({name.data(), std::min(name.find("_pt"), name.size())});
  std::string_view stem = name;
  stem.remove_prefix(std::min<size_t>(is_runtime ? 4 : 2, stem.size()));
  const auto* family = std::find_if(kFamilies.begin(), kFamilies.end(),
                                    [&](const Family& f) { return stem.starts_with(f.prefix); });
  if (family != kFamilies.end() || binding.handler != nullptr) {
    binding.function = {.role = family != kFamilies.end() ? family->role : Role::kQuery,
                        .api = kApi,
                        .name = without_version(name)};
  }
  return binding;
}

void enter(const Binding& binding) {
  if (t_call.depth++ > 0) return;
  t_call.start_ns = t_call.unrecorded_since_ns = enter_call();
  ++t_thread.api_depth;
  t_call.function = &binding.function;
  t_call.recorded = false;
}

void leave(const Call& call, int status, bool is_runtime) {
  if (--t_call.depth > 0) return;
  const Role role = t_call.function->role;
  if (status != 0) {
    format::Failure failure = std::exchange(t_call.failure, {});
    classify_error(status, is_runtime, role, failure);
    if (failure.kind == format::ErrorKind::kOutOfMemory) record_card_at_failure(failure);
    call.record([&](Recorder& recorder) { append_failure(recorder, role, failure); });
  } else {
    if (t_call.failure.context != Handle::kNone) t_call.failure = {};  // the runtime got round it
    if (role == Role::kWait) {
      call.record(append_wait);
      collect_timings_now_and_then();
    } else if (!t_call.recorded) {
      call.record([](Recorder& /*recorder*/) {});
    }
    // The runtime's function may or may not call the driver's.
    const std::string_view name = role == Role::kQuery ? t_call.function->name : "";
    if (name.ends_with("ProfilerStart")) steer(format::Collection::kOn);
    if (name.ends_with("ProfilerStop")) steer(format::Collection::kPaused);
  }
  leave_call(t_call.start_ns, t_call.unrecorded_since_ns);
  --t_thread.api_depth;
}

void on_context(CUpti_CallbackId id, CUcontext context) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) return start_counting_in(context);
  forget_kernel_names();
  stop_counting_in(context);
  end_handles_of(context);
  record_now(format::Release{handle_of(context), format::ObjectKind::kContext});
}

void on_call(const Binding& binding, const CUpti_CallbackData& details, bool is_runtime) {
  const Call call(details, binding.has_own_default_stream);
  if (details.callbackSite == CUPTI_API_ENTER) {
    enter(binding);
    if (binding.handler != nullptr && binding.handler->at_entry != nullptr) {
      binding.handler->at_entry(call);
    }
  } else if (t_call.depth > 0) {  // Tracing may have begun inside this call.
    if (binding.handler != nullptr && binding.handler->at_exit != nullptr) {
      binding.handler->at_exit(call);
    }
    leave(call, *static_cast<const int*>(details.functionReturnValue), is_runtime);
  }
}

}  // namespace

OwnCalls::OwnCalls() : saved_errno_(errno) { ++t_call.own_calls; }
OwnCalls::~OwnCalls() {
  --t_call.own_calls;
  errno = saved_errno_;
}
bool OwnCalls::are_being_made() { return t_call.own_calls > 0; }

void Call::choose_timing(Interest interest) const {
  t_call.timed = time_next_command(t_call.unrecorded_since_ns, interest);
}
bool Call::is_timed() const { return t_call.timed; }

void Call::leave_out(uint64_t duration_ns) const { t_call.unrecorded_since_ns += duration_ns; }

void Call::describe_failure(const format::Failure& details) const {
  t_call.failure = details;
  if (details.context == Handle::kNone) t_call.failure.context = current_device();
}

void Call::write_call(Recorder& recorder) {
  const uint64_t end_ns = now_ns();
  const uint64_t start_ns = std::min(end_ns, std::exchange(t_call.unrecorded_since_ns, end_ns));
  recorder.define(*t_call.function);
  recorder.write(end_ns, format::Call{t_call.function->id, end_ns - start_ns,
                                      std::exchange(t_call.recorded, true)});
}

void bind_functions() {
  uint32_t next_id = kFirstFunctionId;
  for (const bool is_runtime : {false, true}) {
    const auto domain = is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
    for (CUpti_CallbackId id = 1; id < kMaxCallbackIds; ++id) {
      const char* name = nullptr;
      if (real_cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS || name == nullptr)
        continue;
      Binding binding = binding_of(name, is_runtime);
      if (binding.function.name.empty() || next_id == format::kFirstLevelZeroFunction) {
        binding = {};
      } else {
        binding.function.id = format::FunctionId{next_id++};
      }
      binding.is_gated = !is_runtime && !settings().counted.empty() && is_gated(name);
      (is_runtime ? g_runtime : g_driver)[id] = binding;
    }
  }
}

bool is_traced(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    return id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING ||
           (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED && !settings().counted.empty());
  }
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if ((!is_runtime && domain != CUPTI_CB_DOMAIN_DRIVER_API) || id >= kMaxCallbackIds) return false;
  const Binding& binding = (is_runtime ? g_runtime : g_driver)[id];
  return !binding.function.name.empty() || binding.is_gated;
}

void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (!is_traced(domain, id)) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    return on_context(id, static_cast<const CUpti_ResourceData*>(data)->context);
  }
  const bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  const Binding& binding = (is_runtime ? g_runtime : g_driver)[id];
  const auto& details = *static_cast<const CUpti_CallbackData*>(data);
  const bool is_entry = details.callbackSite == CUPTI_API_ENTER;
  if (binding.is_gated && is_entry) t_call.unrecorded_since_ns += enter_gate();
  if (!binding.function.name.empty()) on_call(binding, details, is_runtime);
  if (binding.is_gated && !is_entry) leave_gate();
}

}  // namespace gpuwhy::collect::cuda
