#include "collect/opencl/obstacles.hpp"

#include <mutex>
#include <span>

#include "collect/opencl/objects.hpp"

namespace gpuwhy::collect::opencl {
namespace {

struct Callback {
  void (*function)();
  void* data;
  Callback* next_free;
};

constinit std::atomic<int64_t> g_unset_user_events{0};
constinit std::atomic<int> g_running_callbacks{0};
constinit std::atomic<uint64_t> g_last_callback_ns{0};
[[gnu::tls_model("initial-exec")]] constinit thread_local int t_callback_depth = 0;
constinit SpinLock g_lock;
constinit Callback* g_free = nullptr;

// Null if memory has run out.
Callback* new_callback() {
  constexpr size_t kSlabCallbacks = 1024;
  const std::lock_guard guard(g_lock);
  if (g_free == nullptr) {
    auto* slab = static_cast<Callback*>(allocate_pages(kSlabCallbacks * sizeof(Callback)));
    if (slab == nullptr) return nullptr;
    for (Callback& spare : std::span(slab, kSlabCallbacks)) {
      spare.next_free = std::exchange(g_free, &spare);
    }
  }
  return std::exchange(g_free, g_free->next_free);
}

void free_callback(Callback* callback) {
  const std::lock_guard guard(g_lock);
  callback->next_free = std::exchange(g_free, callback);
}

// A driver calls each once.
void run_callback(void* own_data, auto... arguments) {
  const Callback callback = *static_cast<Callback*>(own_data);
  free_callback(static_cast<Callback*>(own_data));
  g_last_callback_ns.store(now_ns(), std::memory_order_relaxed);
  ++g_running_callbacks;
  ++t_callback_depth;
  reinterpret_cast<void (*)(decltype(arguments)..., void*)>(callback.function)(arguments...,
                                                                               callback.data);
  --t_callback_depth;
  --g_running_callbacks;
}

// `set` takes the function and the data that the driver is to be given.
template <class... Arguments>
cl_int set_callback(Call& call, auto* function, void* data, const auto& set) {
  Callback* callback = settings().window != 0 && function != nullptr ? new_callback() : nullptr;
  if (callback == nullptr) return call.conclude(set(function, data));
  *callback = {reinterpret_cast<void (*)()>(function), data};
  const cl_int status = set(
      +[](Arguments... arguments, void* own_data) { run_callback(own_data, arguments...); },
      callback);
  if (status != CL_SUCCESS) free_callback(callback);
  return call.conclude(status);
}

}  // namespace

cl_event create_user_event(Call& call, decltype(Driver::clCreateUserEvent) real, cl_context context,
                           cl_int* status) {
  cl_event event = create<ObjectKind::kEvent>(call, real, context, status);
  if (event != nullptr) ++g_unset_user_events;
  return event;
}

cl_int set_user_event(Call& call, decltype(Driver::clSetUserEventStatus) real, cl_event event,
                      cl_int state) {
  const cl_int status = call.conclude(real(event, state));
  if (status == CL_SUCCESS) --g_unset_user_events;
  return status;
}

cl_int set_event_callback(Call& call, decltype(Driver::clSetEventCallback) real, cl_event event,
                          cl_int state, void (*function)(cl_event, cl_int, void*), void* data) {
  return set_callback<cl_event, cl_int>(
      call, function, data, [&](auto... given) { return real(event, state, given...); });
}

cl_int set_destructor(Call& call, decltype(Driver::clSetMemObjectDestructorCallback) real,
                      cl_mem memory, void (*function)(cl_mem, void*), void* data) {
  return set_callback<cl_mem>(call, function, data,
                              [&](auto... given) { return real(memory, given...); });
}

void forget_obstacles_after_fork() {
  g_unset_user_events = 0;
  g_running_callbacks = t_callback_depth;
  g_free = nullptr;  // another thread may have been changing the list
  g_lock.unlock();
}

bool is_in_callback() { return t_callback_depth > 0; }

format::Hold::Obstacle likely_obstacle() {
  constexpr uint64_t kStuckNs = 10'000'000;
  if (g_running_callbacks > 0 && now_ns() > g_last_callback_ns + kStuckNs)
    return format::Hold::kCallback;
  return g_unset_user_events > 0 ? format::Hold::kUserEvent : format::Hold::kNoProgress;
}

}  // namespace gpuwhy::collect::opencl
