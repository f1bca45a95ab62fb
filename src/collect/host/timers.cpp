#include "collect/host/timers.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "collect/core/python/cycles.hpp"
#include "collect/core/spin_lock.hpp"
#include "collect/host/sample_writer.hpp"
#include "collect/host/thread_status.hpp"

GPUWHY_DEFINE_SIGNAL_HELPERS();

namespace gpuwhy::collect::host {
namespace {

using format::ThreadActivity;

// glibc reserves this signal for setuid in a process with threads, so no program can catch it,
// block it or wait for it. glibc's own handler ignores the signal if it comes from a timer.
constexpr int kSignal = 33;
// The program's own SA_ONSTACK handlers may come to use it too. Untouched pages cost nothing.
constexpr size_t kSignalStackBytes = size_t{1} << 20U;
constexpr size_t kWorkStackBytes = size_t{64} * 1024;
// Most processes that a script starts end sooner than this, and are not worth a lane.
constexpr uint64_t kFirstSampleOfMainNs = 12'000'000;
// A helper thread that has run for this long has enough samples, and a longer period loses little
// of its time after the last one.
constexpr uint64_t kCpuOfLongHelperNs = 200'000'000;

// Threads that are sampled at the same moment each need a Workplace. A thread that finds none free
// waits for its next sample, which then stands for more time.
struct Workplace {
  SpinLock lock;
  SampleWriter* writer;
  char* stack;
};
constinit std::array<Workplace, 8> g_workplaces{};
constinit std::atomic<decltype(arch::SignalAction::handler)> g_glibc_handler{nullptr};

struct Interruption {
  SampledThread& thread;
  const ucontext_t* context;
  Workplace& workplace;
};

void set_timer(SampledThread& thread, uint64_t first_ns, uint64_t period_ns) {
  const auto time_of = [](uint64_t ns) {
    return timespec{static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
  };
  const itimerspec times{time_of(period_ns), time_of(first_ns)};
  syscall(SYS_timer_settime, thread.timer, 0, &times, nullptr);
  thread.period_ns = period_ns;
}

void take_sample(void* argument) {
  auto& [thread, context, workplace] = *static_cast<Interruption*>(argument);
  if (workplace.writer == nullptr) workplace.writer = SampleWriter::create();
  if (workplace.writer == nullptr) return;
  const arch::Registers start = arch::interrupted_registers(
      reinterpret_cast<uint64_t>(context),
      [](uint64_t at) { return *reinterpret_cast<const uint64_t*>(at); });
  const uint64_t stack = workplace.writer->take_stack(pthread_self(), &start);
  if (stack == 0) return;
  const uint64_t cpu_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const uint64_t sampled_ns = thread.sampled_cpu_ns.exchange(cpu_ns);
  uint64_t duration_ns = cpu_ns - std::min(cpu_ns, sampled_ns);
  // A thread is sampled by the first tick that finds it running. Counting at least a whole tick for
  // that sample makes up for the short threads that no tick finds.
  if (timespec tick{}; sampled_ns == 0 && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0) {
    duration_ns = std::max<uint64_t>(duration_ns, tick.tv_nsec);
  }
  const format::HostSample sample{.tid = thread.tid,
                                  .is_in_api_call = t_thread.api_depth > 0,
                                  .is_in_collection = python::is_collecting_cycles()};
  workplace.writer->write(sample, stack, ThreadActivity::kWaitingForCore,
                          thread.unsampled_core_wait_ns.exchange(0));
  workplace.writer->write(sample, stack, ThreadActivity::kRunning, duration_ns);
  const bool leads = t_thread.call_end_ns != 0 || thread.tid == detail::g_file.header().pid;
  const uint64_t period_ns =
      sampling_period_ns(leads) * (leads || cpu_ns < kCpuOfLongHelperNs ? 1 : 3);
  if (4 * period_ns > 5 * thread.period_ns || 5 * period_ns < 4 * thread.period_ns)
    set_timer(thread, period_ns, period_ns);
}

// The handler may run on a small stack of the program's, so it switches to its own stack to do its
// work.
void on_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER) {
    if (const auto handler = g_glibc_handler.load()) handler(signal, info, context);
    return;
  }
  auto& thread = *static_cast<SampledThread*>(info->si_value.sival_ptr);
  if (!is_collecting()) {
    thread.sampled_cpu_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    thread.unsampled_core_wait_ns = 0;
    return;
  }
  const int saved_errno = errno;
  const bool was_recording = std::exchange(t_thread.recording, true);
  for (Workplace& workplace : g_workplaces) {
    if (!workplace.lock.try_lock()) continue;
    if (workplace.stack == nullptr)
      workplace.stack = static_cast<char*>(format::map_private(kWorkStackBytes));
    Interruption interruption{thread, static_cast<const ucontext_t*>(context), workplace};
    if (workplace.stack != nullptr)
      arch::gpuwhy_call_on_stack(&interruption, take_sample, workplace.stack + kWorkStackBytes);
    workplace.lock.unlock();
    break;
  }
  t_thread.recording = was_recording;
  errno = saved_errno;
}

// Without a signal stack, the kernel could put the signal's frame on a coroutine's stack, which may
// be tiny.
bool has_signal_stack(SampledThread& thread) {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0) return false;
  if ((stack.ss_flags & SS_DISABLE) == 0) return stack.ss_size >= kLeastSignalStackBytes;
  if (thread.signal_stack == nullptr) thread.signal_stack = format::map_private(kSignalStackBytes);
  stack = {.ss_sp = thread.signal_stack, .ss_size = kSignalStackBytes};
  return thread.signal_stack != nullptr && sigaltstack(&stack, nullptr) == 0;
}

}  // namespace

void install_signal_handler() {
  arch::SignalAction action{};
  if (syscall(SYS_rt_sigaction, kSignal, nullptr, &action, sizeof action.mask) != 0 ||
      action.handler == on_signal)
    return;
  if ((action.flags & SA_SIGINFO) != 0) g_glibc_handler = action.handler;
  action = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | arch::SignalAction::kHasRestorer,
            arch::gpuwhy_return_from_signal, UINT64_MAX};
  syscall(SYS_rt_sigaction, kSignal, &action, nullptr, sizeof action.mask);
}

void start_timer(SampledThread& thread, bool is_main) {
  thread.sampled_cpu_ns = is_attached() ? cpu_ns_of(thread.tid) : 0;
  sigevent event{};
  event.sigev_value.sival_ptr = &thread;
  event.sigev_signo = kSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<int>(thread.tid);
  // When attached, no signal stack is set up, since only the thread itself can install one.
  if ((!is_attached() && !has_signal_stack(thread)) ||
      syscall(SYS_timer_create, cpu_clock_of(thread.tid), &event, &thread.timer) != 0) {
    thread.timer = -1;
    return;
  }
  set_timer(thread, is_main ? kFirstSampleOfMainNs : 1, sampling_period_ns(is_main));
}

void delete_timer(SampledThread& thread) {
  if (thread.timer >= 0) syscall(SYS_timer_delete, std::exchange(thread.timer, -1));
}

void stop_timer(SampledThread& thread) {
  delete_timer(thread);
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != thread.signal_stack) return;
  stack.ss_flags = SS_DISABLE;
  // This fails if the thread is ending from a handler on that stack, which the next thread must
  // then not reuse.
  if (sigaltstack(&stack, nullptr) != 0) thread.signal_stack = nullptr;
}

void bar_samples() {
  for (Workplace& workplace : g_workplaces) workplace.lock.lock();
}

void allow_samples() {
  for (Workplace& workplace : g_workplaces) workplace.lock.unlock();
}

void forget_timers_after_fork() {
  for (Workplace& workplace : g_workplaces) {
    SampleWriter::discard(workplace.writer);
    workplace.lock.unlock();
  }
}

}  // namespace gpuwhy::collect::host
