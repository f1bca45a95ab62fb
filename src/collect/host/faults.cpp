#include "collect/host/faults.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "collect/host/sample_writer.hpp"

namespace gpuwhy::collect::host {
namespace {

constexpr size_t kWorkStackBytes = size_t{64} * 1024;

enum class Watch : uint8_t { kNotYet, kOn, kRecording, kOver };
constinit std::atomic<Watch> g_watch{Watch::kNotYet};
constinit SetAction* g_set = nullptr;
constinit struct sigaction g_programs_action {};
// The process that is changing the action. A forked child takes over its parent's lock.
constinit std::atomic<pid_t> g_lock_holder{0};

// Signals must be blocked from here until unlock().
void lock() {
  const pid_t own = getpid();
  while (g_lock_holder.exchange(own) == own) sched_yield();
}
void unlock() { g_lock_holder = 0; }

struct sigaction current_action() {
  struct sigaction action {};
  g_set(SIGSEGV, nullptr, &action);
  return action;
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

struct Fault {
  const siginfo_t* info;
  const void* context;
};

void record_fault(void* argument) {
  const auto& [info, context] = *static_cast<Fault*>(argument);
  SampleWriter* writer = SampleWriter::create();
  if (writer == nullptr) return;
  const arch::Registers start = arch::interrupted_registers(
      reinterpret_cast<uint64_t>(context),
      [](uint64_t at) { return *reinterpret_cast<const uint64_t*>(at); });
  writer->write(format::HostFault{.address = info->si_code == SI_KERNEL
                                                 ? format::HostFault::kUnknownAddress
                                                 : reinterpret_cast<uint64_t>(info->si_addr),
                                  .has_handler = is_function(g_programs_action)},
                writer->take_stack(pthread_self(), &start));
}

// The threads of a parallel loop often crash together, and the second must not end the process
// before the first is recorded. Its wait is bounded, since it may hold a lock.
void record_first(Fault fault) {
  constexpr int kMostNaps = 1000;
  constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 1'000'000};
  if (Watch expected = Watch::kOn; !g_watch.compare_exchange_strong(expected, Watch::kRecording)) {
    for (int naps = 0; naps < kMostNaps && g_watch == Watch::kRecording; ++naps)
      syscall(SYS_nanosleep, &kNap, nullptr);
    return;
  }
  // The program's own signal stack may be small.
  auto* stack = static_cast<char*>(format::map_private(kWorkStackBytes));
  const bool was_recording = std::exchange(t_thread.recording, true);
  if (stack != nullptr) arch::gpuwhy_call_on_stack(&fault, record_fault, stack + kWorkStackBytes);
  t_thread.recording = was_recording;
  g_watch = Watch::kOver;
}

void on_fault(int signal, siginfo_t* info, void* context);

bool is_ours(const struct sigaction& action) {
  return action.sa_sigaction == on_fault && (action.sa_flags & SA_SIGINFO) != 0;
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  // A library that bypasses the hooks has this function as its old action, and may pass a fault on.
  const struct sigaction current = current_action();
  const bool is_passed_on = !is_ours(current) && current.sa_handler != g_programs_action.sa_handler;
  if (is_passed_on && is_function(g_programs_action)) {
    (g_programs_action.sa_flags & SA_SIGINFO) != 0
        ? g_programs_action.sa_sigaction(signal, info, context)
        : g_programs_action.sa_handler(signal);
    return;
  }
  if (info->si_code <= 0) {
    // Someone sent it, so returning would not raise it again.
    syscall(SYS_rt_tgsigqueueinfo, getpid(), format::own_thread_id(), signal, info);
  } else if (!is_passed_on && is_recording() && is_recorded_process()) {
    record_first({info, context});
  }
  lock();
  if (is_passed_on || is_ours(current_action())) g_set(signal, &g_programs_action, nullptr);
  unlock();
  errno = saved_errno;
}

// A signal that is ignored must stay so, since exec passes that on.
void install() {
  const struct sigaction current = current_action();
  if (current.sa_sigaction != on_fault) g_programs_action = current;
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags =
      SA_SIGINFO | SA_RESTART | (is_function(current) ? current.sa_flags & SA_ONSTACK : SA_ONSTACK);
  // sigfillset would leave out the sampler's signal. While on_fault works on another stack, that
  // signal's frame would overwrite its own.
  memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  if (current.sa_handler != SIG_IGN) g_set(SIGSEGV, &action, nullptr);
}

}  // namespace

void allow_watching_faults(SetAction* set) { g_set = set; }

void watch_faults() {
  Watch expected = Watch::kNotYet;
  if (g_set != nullptr && g_watch == expected && is_recording() && is_recorded_process() &&
      g_watch.compare_exchange_strong(expected, Watch::kOn))
    ProgramsAction(SIGSEGV).watch_afterwards();
}

// A child of vfork has actions of its own, but shares this memory with its parent.
ProgramsAction::ProgramsAction(int signal)
    : is_locked_(signal == SIGSEGV && g_set != nullptr && is_recorded_process()) {
  if (!is_locked_) return;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &mask_);
  lock();
  const struct sigaction current = current_action();
  if (is_ours(current)) g_set(SIGSEGV, &g_programs_action, nullptr);
  // An action that bypassed the hooks may pass faults on to on_fault, so it is never replaced.
  is_watched_ = is_ours(current) || current.sa_handler == SIG_IGN;
}

ProgramsAction::~ProgramsAction() {
  if (!is_locked_) return;
  const int saved_errno = errno;
  if (is_watched_ && g_watch == Watch::kOn) install();
  unlock();
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  errno = saved_errno;
}

}  // namespace gpuwhy::collect::host
