// The hooks through which the sampler learns of the program's threads, and stays out of the
// program's way.
#include "collect/host/thread_hooks.hpp"

#include <sched.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "collect/core/next_symbol.hpp"
#include "collect/core/recorder.hpp"
#include "collect/host/faults.hpp"
#include "collect/host/sampling.hpp"

namespace gpuwhy::collect::host {
namespace {

GPUWHY_NEXT(fork);
GPUWHY_NEXT(pthread_create);
GPUWHY_NEXT(setns);
GPUWHY_NEXT(sigaltstack);
GPUWHY_NEXT(signal);
constinit Next<sighandler_t(int, sighandler_t)> next_sysv_signal("__sysv_signal");
constinit Next<SetAction> next_sigaction("sigaction");
GPUWHY_NEXT(unshare);

constinit std::atomic<bool> g_has_started{false};

}  // namespace

void start() {
  if (g_has_started || format::own_thread_id() != getpid() || g_has_started.exchange(true)) return;
  find_now(next_fork, next_pthread_create, next_setns, next_sigaction, next_sigaltstack,
           next_signal, next_sysv_signal, next_unshare);
  allow_watching_faults(next_sigaction.get());
  start_recording();
  start_sampling(next_pthread_create.get());
}

GPUWHY_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*function)(void*), void* argument) noexcept {
  start();
  return create_sampled_thread(next_pthread_create.get(), thread, attributes, function, argument);
}

// glibc's thrd_create makes a thread in the same way, but without calling pthread_create.
GPUWHY_EXPORT int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  auto* as_pthreads = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(function));
  const int error = pthread_create(thread, nullptr, as_pthreads, argument);
  return error == 0 ? thrd_success : error == ENOMEM ? thrd_nomem : thrd_error;
}

// The kernel kills a process whose signal stack cannot hold the processor's registers.
GPUWHY_EXPORT int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  if (stack != nullptr && (stack->ss_flags & SS_DISABLE) == 0) note_signal_stack(stack->ss_size);
  return next_sigaltstack(stack, old);
}

GPUWHY_EXPORT int sigaction(int number, const struct sigaction* action,
                            struct sigaction* old) noexcept {
  const ProgramsAction in_place(number);
  return next_sigaction(number, action, old);
}

GPUWHY_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  const ProgramsAction in_place(number);
  return next_signal(number, handler);
}

// In strict ISO C, `signal` is a name for this.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
GPUWHY_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  const ProgramsAction in_place(number);
  return next_sysv_signal(number, handler);
}

GPUWHY_EXPORT pid_t fork() noexcept {
  const pid_t child = next_fork();
  if (child == 0) watch_forked_child();
  return child;
}

// A process with several threads cannot enter a user namespace or another mount namespace.
GPUWHY_EXPORT int unshare(int flags) noexcept {
  stop_watcher_if_alone();
  return next_unshare(flags);
}

GPUWHY_EXPORT int setns(int descriptor, int kind) noexcept {
  stop_watcher_if_alone();
  return next_setns(descriptor, kind);
}

}  // namespace gpuwhy::collect::host
