#include "collect/host/faults.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "collect/host/sample_writer.hpp"

namespace gpuwhy::collect::host {
namespace {

constexpr size_t kWorkStackBytes = size_t{64} * 1024;

enum class Watch : uint8_t { kNotYet, kOn, kOver };
constinit std::atomic<Watch> g_watch{Watch::kNotYet};
constinit SetAction* g_set = nullptr;
constinit struct sigaction g_programs_action {};

struct Fault {
  const void* address;
  const void* context;
};

void record_fault(void* argument) {
  const auto& [address, context] = *static_cast<Fault*>(argument);
  SampleWriter* writer = SampleWriter::create();
  if (writer == nullptr) return;
  const arch::Registers start = arch::interrupted_registers(
      reinterpret_cast<uint64_t>(context),
      [](uint64_t at) { return *reinterpret_cast<const uint64_t*>(at); });
  writer->write(format::HostFault{.address = reinterpret_cast<uint64_t>(address),
                                  .has_handler = g_programs_action.sa_handler != SIG_DFL},
                writer->take_stack(pthread_self(), &start));
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_first = is_recorded_process() && g_watch.exchange(Watch::kOver) == Watch::kOn;
  if (info->si_code <= 0) {
    // Someone sent it, so returning would not raise it again.
    syscall(SYS_rt_tgsigqueueinfo, getpid(), format::own_thread_id(), signal, info);
  } else if (is_first && is_recording()) {
    // The program's own signal stack may be small.
    auto* stack = static_cast<char*>(format::map_private(kWorkStackBytes));
    const bool was_recording = std::exchange(t_thread.recording, true);
    Fault fault{info->si_addr, context};
    if (stack != nullptr) arch::gpuwhy_call_on_stack(&fault, record_fault, stack + kWorkStackBytes);
    t_thread.recording = was_recording;
  }
  g_set(signal, &g_programs_action, nullptr);
  errno = saved_errno;
}

// A signal that is ignored must stay so, since exec passes that on.
void install() {
  const int saved_errno = errno;
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);
  struct sigaction current {};
  g_set(SIGSEGV, nullptr, &current);
  if (current.sa_sigaction != on_fault) g_programs_action = current;
  if (current.sa_handler != SIG_IGN) g_set(SIGSEGV, &action, nullptr);
  errno = saved_errno;
}

}  // namespace

void allow_watching_faults(SetAction* set) { g_set = set; }

void watch_faults() {
  Watch expected = Watch::kNotYet;
  if (g_set != nullptr && g_watch == expected && is_recording() && is_recorded_process() &&
      g_watch.compare_exchange_strong(expected, Watch::kOn))
    install();
}

// A child of vfork has actions of its own, but shares this memory with its parent.
ProgramsAction::ProgramsAction(int signal)
    : is_watched_(signal == SIGSEGV && g_watch == Watch::kOn && is_recorded_process()) {
  struct sigaction current {};
  if (is_watched_ && g_set(SIGSEGV, nullptr, &current) == 0 && current.sa_sigaction == on_fault)
    g_set(SIGSEGV, &g_programs_action, nullptr);
}

ProgramsAction::~ProgramsAction() {
  if (is_watched_) install();
}

}  // namespace gpuwhy::collect::host
