// Where the sources of events are tied to the life of the process: its start, forks, symbol
// lookups, unloaded code and its end.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "collect/core/exec_hooks.hpp"
#include "collect/core/next_symbol.hpp"
#include "collect/core/recorder.hpp"
#include "collect/core/redirect.hpp"
#include "collect/core/surroundings.hpp"
#include "collect/cuda/cuda.hpp"
#include "collect/heap/heap.hpp"
#include "collect/heap/new_hooks.hpp"
#include "collect/host/sampling.hpp"
#include "collect/host/thread_hooks.hpp"
#include "collect/level_zero/level_zero.hpp"
#include "collect/libraries/script_error.hpp"
#include "collect/markers/markers.hpp"
#include "collect/opencl/loader.hpp"
#include "collect/opencl/obstacles.hpp"
#include "collect/opencl/queue_table.hpp"
#include "collect/openmp/openmp.hpp"
#include "collect/regions.hpp"

namespace gpuwhy::collect {
namespace {

GPUWHY_NEXT(dlclose);
GPUWHY_NEXT(dlerror);
GPUWHY_NEXT(dlopen);
constinit Next<decltype(::_exit)> next_exit("_exit");

void record_exit(int status, void* /*argument*/) {
  if (!is_recorded_process()) return;
  // The launcher samples from outside, but can miss a short process or a last peak.
  if (auto memory = format::memory_of(0)) {
    memory->collector_kib = collector_bytes() / 1024;
    record_now(*memory);
  }
  record_now(format::Exit{.status = static_cast<uint32_t>(status) & 0xffU});
}

// In a forked child, a thread of the parent may hold the loader's lock for ever.
constinit bool g_is_forked = false;

void on_orderly_exit(int status, void* argument) {
  if (!g_is_forked && is_recorded_process()) {
    record_new_libraries();
    record_device_variables();
  }
  record_exit(status, argument);
}

void in_forked_child() {
  g_is_forked = true;
  heap::reset_after_fork();
  opencl::forget_queues_after_fork();
  opencl::forget_obstacles_after_fork();
  cuda::stop_after_fork();
  level_zero::stop_after_fork();
  markers::unlock_after_fork();
  unlock_regions_after_fork();
  openmp::forget_definitions_after_fork();
  restart_recording_after_fork();
  host::restart_sampling_after_fork();
  record_rank();
}

[[gnu::constructor]] void start() {
  find_now(next_dlclose, next_dlerror, next_dlopen, next_exit);
  start_recording();
  start_following_children();
  heap::start();
  host::start();
  cuda::note_other_injection();
  cuda::wrap_driver();
  record_rank();
  record_new_libraries();
  pthread_atfork(host::stop_watcher_if_alone, nullptr, in_forked_child);
  on_exit(on_orderly_exit, nullptr);
}

}  // namespace

// dlsym looks at its caller to resolve RTLD_NEXT and RTLD_DEFAULT, so the hook must reach it by a
// jump.
extern "C" [[gnu::used]] Dlsym gpuwhy_route_dlsym(void* library, const char* name) {
  find_now(next_dlerror);
  note_wanted_library(nullptr);
  const bool particular = library != RTLD_DEFAULT && library != RTLD_NEXT;
  if (name != nullptr && cuda::is_driver_name(name)) {
    cuda::wrap_driver_for(particular ? library : nullptr, g_is_forked);
  }
  if (!particular || name == nullptr) return real_dlsym();
  note_library_in_use(library);
  watch_script_error(library, name);
  if (openmp::is_plugin_entry(name)) return openmp::find_plugin_entry;
  if (level_zero::is_start_entry(name)) return level_zero::find_start_entry;
  if (opencl::is_driver_entry(name)) return opencl::find_driver_entry;
  return cuda::is_shared_entry(name) ? cuda::find_shared_entry : real_dlsym();
}
GPUWHY_DEFINE_TRAMPOLINE(dlsym, gpuwhy_route_dlsym);

// Code that is loaded with RTLD_DEEPBIND, as Julia's libraries are, would get libc's own dlsym.
// dlopen looks at its caller too, for the folders to search.
extern "C" [[gnu::used]] void* gpuwhy_route_dlopen(const char* path, int flags) {
  find_now(next_dlerror);
  note_wanted_library((flags & RTLD_NOLOAD) == 0 ? path : nullptr);
  static constinit std::atomic<bool> is_done{false};
  if ((flags & RTLD_DEEPBIND) != 0 && !is_done.exchange(true)) {
    const auto libc = reinterpret_cast<uint64_t>(real_dlsym());  // or libdl, before glibc 2.34
    redirect_exports(libc, "dlsym", [](const char* /*name*/, void* function) {
      const bool is_next = function == reinterpret_cast<void*>(real_dlsym());
      return is_next ? symbol_in_module(own_module().start, "dlsym") : nullptr;
    });
  }
  return reinterpret_cast<void*>(next_dlopen.get());
}
GPUWHY_DEFINE_TRAMPOLINE(dlopen, gpuwhy_route_dlopen);

GPUWHY_EXPORT char* dlerror() noexcept {
  char* text = next_dlerror();
  note_loader_error(text);
  return text;
}

GPUWHY_EXPORT int dlclose(void* library) noexcept {
  const int status = next_dlclose(library);
  Lane::note_code_unloaded();
  heap::forget_unloaded_operators();
  openmp::forget_unloaded_clients();
  return status;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
GPUWHY_EXPORT void _exit(int status) {
  record_exit(status, nullptr);
  next_exit(status);
  __builtin_unreachable();
}

GPUWHY_EXPORT void _Exit(int status) noexcept { _exit(status); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace gpuwhy::collect
