#include "collect/host/watcher.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "collect/core/spin_lock.hpp"
#include "collect/host/running_threads.hpp"
#include "collect/host/sample_writer.hpp"
#include "collect/host/thread_status.hpp"
#include "collect/host/threads.hpp"

namespace gpuwhy::collect::host {
namespace {

using format::ThreadActivity;

// The watcher uses at most 1/kRestPerWork of a core. It may spend the allowance of kMostCreditNs in
// advance, since its first samples, and those of new stacks, cost the most.
constexpr int64_t kRestPerWork = 100;
constexpr int64_t kMostCreditNs = 400'000'000;
// A thread that just stays blocked gets a record at this interval.
constexpr uint64_t kLongestUnwrittenNs = 500'000'000;
// By chance alone, ticks hardly ever miss a thread for this many periods of its CPU time.
constexpr uint64_t kMostMissedPeriods = 10;

// A thread's time is on a core, waiting for one, or blocked. The kernel counts the first two, so
// the third is known exactly. Samples only say where it was spent.
struct Watched {
  uint32_t tid;
  bool is_in_api_call;
  ThreadActivity activity;
  uint64_t stack;  // 0 unless it was blocked at the last look
  uint64_t look_ns;
  uint64_t cpu_ns;
  uint64_t core_wait_ns;
  int64_t unplaced_ns;    // off a core, and in no sample yet
  uint64_t unwritten_ns;  // the part of that known to have been spent at `stack`
  uint64_t unsampled_cpu_ns;
  uint64_t stood_in_cpu_ns;  // its CPU time when the watcher last took its timer's sample
  uint64_t overdue_call_ns;  // the end of its last API call when that sample became overdue
  bool is_main_or_uses_gpu;
};

constinit std::array<Watched, kMostThreads> g_watched{};
constinit SampleWriter* g_writer = nullptr;
constinit SpinLock g_changing;
constinit std::atomic<bool> g_is_started{false};
constinit std::atomic<uint32_t> g_must_stop{0};
constinit std::atomic<int> g_tid{0};
constinit pthread_t g_handle{};

void write_blocked(Watched& watched, uint64_t most_ns) {
  const uint64_t duration_ns =
      std::min<uint64_t>(std::max<int64_t>(watched.unplaced_ns, 0), most_ns);
  g_writer->write({.tid = watched.tid, .is_in_api_call = watched.is_in_api_call}, watched.stack,
                  watched.activity, duration_ns);
  watched.unplaced_ns -= static_cast<int64_t>(duration_ns);
  watched.unwritten_ns = 0;
}

ThreadState state_of(const SampledThread& thread) {
  g_writer->peek().begin();
  return g_writer->peek().at<ThreadState>(reinterpret_cast<uint64_t>(thread.state.load()));
}

void take_stack(Watched& watched, const SampledThread& thread,
                const std::optional<arch::Registers>& start) {
  const ThreadState state = state_of(thread);
  watched.is_in_api_call = state.api_depth > 0;
  watched.is_main_or_uses_gpu |= state.call_end_ns != 0;
  watched.stack = g_writer->take_stack(thread.handle, start ? &*start : nullptr);
}

// Without its timer, only the Python frames of a running thread can be sampled.
uint64_t script_stack_of(Watched& watched, const SampledThread& thread) {
  take_stack(watched, thread, std::nullopt);
  return std::exchange(watched.stack, 0);
}

void write_running(const Watched& watched, SampledThread& thread, uint64_t stack, uint64_t cpu_ns) {
  const format::HostSample sample{.tid = watched.tid, .is_in_api_call = watched.is_in_api_call};
  g_writer->write(sample, stack, ThreadActivity::kWaitingForCore,
                  thread.unsampled_core_wait_ns.exchange(0));
  g_writer->write(sample, stack, ThreadActivity::kRunning, cpu_ns);
}

void sample_script_of(Watched& watched, SampledThread& thread) {
  if (const uint64_t stack = script_stack_of(watched, thread))
    write_running(watched, thread, stack, std::exchange(watched.unsampled_cpu_ns, 0));
}

// Linux checks a timer only at a tick that finds its thread running. On a crowded core, a thread
// that gets its turn at a tick and gives way before the next may never be found. The timer of a
// thread in a long system call is late too, but its sample does come, so only a thread that goes on
// making API calls is sampled here.
void stand_in_for_timer(Watched& watched, SampledThread& thread) {
  uint64_t sampled_ns = thread.sampled_cpu_ns;
  const uint64_t periods = sampled_ns == watched.stood_in_cpu_ns ? 1 : kMostMissedPeriods;
  if (watched.cpu_ns < sampled_ns + periods * sampling_period_ns(true)) {
    watched.overdue_call_ns = 0;
    return;
  }
  const uint64_t call_ns = state_of(thread).call_end_ns;
  const uint64_t earlier_call_ns = std::exchange(watched.overdue_call_ns, call_ns);
  if (earlier_call_ns == 0 || earlier_call_ns == call_ns) return;
  const uint64_t stack = script_stack_of(watched, thread);
  if (stack == 0 || !thread.sampled_cpu_ns.compare_exchange_strong(sampled_ns, watched.cpu_ns))
    return;
  watched.stood_in_cpu_ns = watched.cpu_ns;
  write_running(watched, thread, stack, watched.cpu_ns - sampled_ns);
}

void look_at(SampledThread& thread, Watched& watched, uint64_t time_ns) {
  const uint64_t cpu_ns = std::max(cpu_ns_of(watched.tid), watched.cpu_ns);
  const uint64_t passed_ns = time_ns - std::exchange(watched.look_ns, time_ns);
  const uint64_t ran_ns = cpu_ns - std::exchange(watched.cpu_ns, cpu_ns);
  watched.unplaced_ns += static_cast<int64_t>(passed_ns - ran_ns);
  watched.unsampled_cpu_ns += ran_ns;
  const bool has_stayed = ran_ns == 0 && g_writer->still_has(watched.stack);
  if (has_stayed) {
    watched.unwritten_ns += passed_ns;
    if (!watched.is_main_or_uses_gpu && watched.unwritten_ns < kLongestUnwrittenNs) return;
  }
  std::optional<Blockage> blockage;
  if (watched.unplaced_ns > static_cast<int64_t>(passed_ns / 100)) {
    blockage = blockage_of(watched.tid);
    const uint64_t core_wait_ns = std::max(core_wait_ns_of(watched.tid), watched.core_wait_ns);
    const uint64_t waited_ns = core_wait_ns - std::exchange(watched.core_wait_ns, core_wait_ns);
    watched.unplaced_ns -= static_cast<int64_t>(waited_ns);
    thread.unsampled_core_wait_ns += waited_ns;
  }
  if (has_stayed && blockage) return write_blocked(watched, UINT64_MAX);
  if (!has_stayed && watched.unwritten_ns > 0) write_blocked(watched, watched.unwritten_ns);
  watched.stack = watched.unwritten_ns = 0;
  if (!blockage) {
    return settings().sampling == format::SamplingMode::kScriptsOnly
               ? sample_script_of(watched, thread)
               : stand_in_for_timer(watched, thread);
  }
  watched.activity = blockage->activity;
  watched.cpu_ns = cpu_ns_of(watched.tid);
  watched.unplaced_ns -= static_cast<int64_t>(watched.cpu_ns - std::min(watched.cpu_ns, cpu_ns));
  take_stack(watched, thread, blockage->registers);
  if (cpu_ns_of(watched.tid) != watched.cpu_ns) watched.stack = 0;  // It woke meanwhile.
  if (watched.stack != 0) write_blocked(watched, UINT64_MAX);
}

void look_at_all(uint64_t started_ns) {
  const uint64_t time_ns = format::now_ns();
  const uint64_t period_ns = sampling_period_ns(false) - sampling_period_ns(true);
  const std::span threads = thread_places();
  for (size_t index = 0; index < threads.size(); ++index) {
    SampledThread& thread = threads[index];
    Watched& watched = g_watched[index];
    const uint32_t tid = thread.tid;
    if (tid != watched.tid && watched.tid != 0 && watched.unwritten_ns > 0 &&
        g_writer->still_has(watched.stack))
      write_blocked(watched, watched.unwritten_ns);  // It has ended.
    if (tid == 0) continue;
    if (tid != watched.tid) {
      const bool is_new = thread.start_ns > started_ns;
      watched = {.tid = tid,
                 .look_ns = is_new ? std::min<uint64_t>(thread.start_ns, time_ns) : time_ns,
                 .cpu_ns = is_new ? 0 : cpu_ns_of(tid),
                 .core_wait_ns = is_new ? 0 : core_wait_ns_of(tid),
                 .stood_in_cpu_ns = UINT64_MAX,
                 .is_main_or_uses_gpu = tid == detail::g_file.header().pid};
    }
    if (watched.is_main_or_uses_gpu || time_ns >= watched.look_ns + period_ns)
      look_at(thread, watched, time_ns);
  }
}

// A program may rely on the number that its next descriptor gets, or close descriptors that it does
// not know. So the watcher has its own descriptor table, which holds none of the program's files
// open.
bool leave_descriptors() {
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (syscall(kCloseRange, 0, UINT_MAX, kUnshare) == 0) return true;
  if (syscall(SYS_unshare, CLONE_FILES) != 0) return false;
  std::array<char, 1024> buffer{};
  const uint64_t size =
      format::number_after(format::read_into("/proc/thread-self/status", buffer), "FDSize:");
  for (uint64_t number = 0; number < size; ++number) syscall(SYS_close, number);
  return true;
}

void* watch(void* /*argument*/) {
  t_thread.recording = true;  // so that nothing it does is recorded as the program's
  g_tid = format::own_thread_id();
  pthread_setname_np(pthread_self(), "gpuwhy");
  if (!leave_descriptors()) return nullptr;
  uint64_t started_ns = 0;
  uint64_t cpu_ns = 0;
  int64_t credit_ns = kMostCreditNs;
  for (uint64_t random = format::now_ns(); g_must_stop == 0 && is_recording();) {
    if (is_attached()) look_for_threads();
    if (started_ns == 0 || !is_collecting()) {
      for (Watched& watched : std::span(g_watched).first(thread_places().size())) watched.tid = 0;
      started_ns = format::now_ns();
    } else {
      if (g_writer == nullptr) g_writer = SampleWriter::create();
      if (g_writer != nullptr) look_at_all(started_ns);
    }
    const uint64_t cpu_before_ns = std::exchange(cpu_ns, format::clock_ns(CLOCK_THREAD_CPUTIME_ID));
    const uint64_t period_ns = sampling_period_ns(true);
    // The interval is random, so as not to stay in step with a loop.
    random = random * 6364136223846793005U + 1442695040888963407U;
    credit_ns -= kRestPerWork * static_cast<int64_t>(cpu_ns - cpu_before_ns);
    const uint64_t mean_ns =
        std::clamp<uint64_t>(std::max<int64_t>(-credit_ns, 0), period_ns, 25 * period_ns);
    const uint64_t rest_ns = mean_ns / 2 + (random >> 32U) % mean_ns;
    credit_ns = std::clamp<int64_t>(credit_ns + static_cast<int64_t>(mean_ns), 0, kMostCreditNs);
    const timespec rest{static_cast<time_t>(rest_ns / 1'000'000'000),
                        static_cast<long>(rest_ns % 1'000'000'000)};
    syscall(SYS_futex, &g_must_stop, FUTEX_WAIT_PRIVATE, 0, &rest);
  }
  return nullptr;
}

}  // namespace

void start_watcher(CreateThread* create) {
  if (g_is_started || !g_changing.try_lock()) return;
  if (!g_is_started) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool was_recording = std::exchange(t_thread.recording, true);
    g_must_stop = 0;
    g_is_started = create(&g_handle, nullptr, watch, nullptr) == 0;
    t_thread.recording = was_recording;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  g_changing.unlock();
}

void stop_watcher() {
  if (!g_is_started || !g_changing.try_lock()) return;
  if (g_is_started.exchange(false)) {
    g_must_stop = 1;
    syscall(SYS_futex, &g_must_stop, FUTEX_WAKE_PRIVATE, 1);
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_join(g_handle, nullptr);
    pthread_setcancelstate(cancelling, nullptr);
    // The kernel counts the joined thread for a moment longer, or until a debugger has released it.
    const uint64_t give_up_ns = format::now_ns() + 100'000'000;
    while (syscall(SYS_tgkill, getpid(), g_tid.load(), 0) == 0 && format::now_ns() < give_up_ns)
      sched_yield();
  }
  g_changing.unlock();
}

bool is_watching() { return g_is_started; }

void forget_watcher_after_fork() {
  SampleWriter::discard(g_writer);
  g_is_started = false;
  g_changing.unlock();
}

}  // namespace gpuwhy::collect::host
