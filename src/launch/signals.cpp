#include "launch/signals.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "format/system.hpp"

namespace gpuwhy::launch {
namespace {

// Batch schedulers signal the processes of a job one by one.
constexpr timespec kWitnessPatience{0, 30'000'000};
constexpr int kAnswerTimeoutMs = 1000;

timespec timespec_of(uint64_t ns) {
  return {static_cast<time_t>(ns / 1'000'000'000U), static_cast<long>(ns % 1'000'000'000U)};
}

// Under gpuwhy's name, `pkill gpuwhy` would look like a signal to the whole group.
void take_another_name() {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  std::array<char, 4096> buffer{};
  const size_t size = format::read_into("/proc/self/cmdline", buffer).size();
  memset(program_invocation_name, 0, size);
  if (size > kName.size()) memcpy(program_invocation_name, kName.data(), kName.size());
}

// Ends when gpuwhy closes the socket, or dies.
[[noreturn]] void be_witness(int socket) {
  take_another_name();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != socket) close(stream);
  }
  for (char signal = 0; read(socket, &signal, 1) == 1;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    const char seen = sigtimedwait(&wanted, nullptr, &kWitnessPatience) == signal ? 1 : 0;
    if (write(socket, &seen, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

Signals::Signals() {
  sigemptyset(&held_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}) {
    sigaddset(&held_, signal);
  }
  sigprocmask(SIG_BLOCK, &held_, &original_mask_);
  const struct sigaction by_default {};  // If SIGCHLD were ignored, the exit status would be lost.
  sigaction(SIGCHLD, &by_default, &original_child_action_);
  start_witness();
}

Signals::~Signals() {
  dismiss_witness();
  // Those still pending were meant for the program. A later Ctrl-C stops the analysis.
  constexpr timespec kNoWait{};
  while (sigtimedwait(&held_, nullptr, &kNoWait) > 0) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void Signals::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  witness_ = fork();
  if (witness_ == 0) {
    close(ends[0]);
    be_witness(ends[1]);
  }
  close(ends[1]);
  witness_socket_ = ends[0];
}

void Signals::dismiss_witness() {
  if (witness_socket_ >= 0) close(witness_socket_);
  if (witness_ > 0 && waitpid(witness_, nullptr, WNOHANG) == 0) {
    kill(witness_, SIGKILL);  // it may have been stopped
    waitpid(witness_, nullptr, 0);
  }
  witness_ = witness_socket_ = -1;
}

void Signals::restore_in_child() const {
  sigaction(SIGCHLD, &original_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

std::optional<siginfo_t> Signals::wait(uint64_t timeout_ns) const {
  siginfo_t signal{};
  const timespec timeout = timespec_of(timeout_ns);
  const int number = sigtimedwait(&held_, &signal, &timeout);
  return number > 0 && number != SIGCHLD ? std::optional(signal) : std::nullopt;
}

bool Signals::reached_whole_group(int signal) const {
  const auto question = static_cast<char>(signal);
  char seen = 0;
  pollfd answer{witness_socket_, POLLIN, 0};
  return send(witness_socket_, &question, 1, MSG_NOSIGNAL) == 1 &&
         poll(&answer, 1, kAnswerTimeoutMs) == 1 && read(witness_socket_, &seen, 1) == 1 &&
         seen != 0;
}

void Signals::pass_on(const siginfo_t& signal, pid_t program) const {
  const bool program_has_it = reached_whole_group(signal.si_signo) && getpgid(program) == getpgrp();
  const bool program_sent_it = signal.si_code <= 0 && signal.si_pid == program;
  if (!program_has_it && !program_sent_it) kill(program, signal.si_signo);
}

}  // namespace gpuwhy::launch
