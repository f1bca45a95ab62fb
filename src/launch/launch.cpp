#include "launch/launch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "launch/keeper.hpp"
#include "launch/memory_guard.hpp"
#include "launch/monitor.hpp"
#include "launch/pilot.hpp"
#include "launch/signals.hpp"

namespace gpuwhy::launch {
namespace {

using format::now_ns;

// A short run is sampled densely, and no run so often that it takes over 1% of a core.
constexpr uint64_t kMinIntervalNs = 5'000'000;
constexpr uint64_t kMaxIntervalNs = 100'000'000;
constexpr uint64_t kSamplesPerElapsed = 100;
constexpr uint64_t kRestPerSample = 100;
// Children that outlive the command are waited for while they work. Ones that use less than 2% of a
// core for this long are daemons.
constexpr uint64_t kLingerNs = 2'000'000'000;
constexpr uint64_t kWorkingCpuNs = kLingerNs / 50;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void throw_cannot_execute(const std::string& program, int error) {
  std::error_code ignored;
  const bool is_here = std::filesystem::exists(program, ignored);
  const bool is_bare = program.find('/') == std::string::npos;
  std::string reason = strerror(error);
  if (error == EACCES && is_here) {
    reason =
        std::filesystem::is_directory(program, ignored) ? "it is a folder" : "it is not executable";
  } else if (error == ENOENT && is_bare) {
    reason = is_here ? fmt::format("it is not on PATH; did you mean ./{}?", program)
                     : "command not found";
  } else if (error == ENOENT && is_here) {
    reason = "its interpreter is missing";
  }
  throw CannotExecute(fmt::format("cannot run {}: {}", program, reason),
                      error == ENOENT ? 127 : 126);
}

pid_t spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
            const Signals& signals) {
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  std::array<int, 2> report{};  // closed by a successful exec, and otherwise given its errno
  const pid_t child = pipe2(report.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw Error(fmt::format("cannot start a process: {}", strerror(errno)));
  int error = 0;
  if (child == 0) {
    signals.restore_in_child();
    execvpe(arguments[0], arguments.data(), variables.data());
    error = errno;
    _exit(write(report[1], &error, sizeof error) < 0 ? 125 : 127);
  }
  close(report[1]);
  const bool failed = read(report[0], &error, sizeof error) == sizeof error;
  close(report[0]);
  if (failed) {
    waitpid(child, nullptr, 0);
    throw_cannot_execute(command.front(), error);
  }
  return child;
}

class Supervisor {
 public:
  Supervisor(const std::filesystem::path& recordings, const Settings& settings, Signals& signals,
             MemoryGuard& guard, pid_t program, uint64_t start_ns)
      : monitor_(recordings),
        pilot_(recordings, settings, start_ns, monitor_),
        guard_(guard),
        signals_(signals),
        program_(program),
        start_ns_(start_ns) {}

  Outcome wait_for_program() {
    while (reap(), !outcome_) {
      if (const auto signal = sample_or_wait()) signals_.pass_on(*signal, program_);
    }
    return *outcome_;
  }

  void wait_for_working_children(const std::function<void()>& on_lingering) {
    signals_.dismiss_witness();
    for (bool first = true;; first = false) {
      const uint64_t cpu_before_ns = monitor_.cpu_ns();
      for (const uint64_t until_ns = now_ns() + kLingerNs; now_ns() < until_ns;) {
        if (!reap() || sample_or_wait()) return;
      }
      const uint64_t cpu_ns =
          monitor_.cpu_ns();  // It falls when a process has ended: that is work too.
      if (cpu_ns >= cpu_before_ns && cpu_ns - cpu_before_ns < kWorkingCpuNs) return;
      if (first) on_lingering();
    }
  }

 private:
  // False if there are no children left.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      const format::Exit exit{static_cast<uint32_t>(WIFEXITED(status) ? WEXITSTATUS(status) : 0),
                              static_cast<uint32_t>(WIFSIGNALED(status) ? WTERMSIG(status) : 0)};
      if (child == program_ && !outcome_) outcome_ = {exit, now_ns() - start_ns_};
      monitor_.note_exit(static_cast<uint32_t>(child), exit);
    }
    return child == 0;
  }

  std::optional<siginfo_t> sample_or_wait() {
    const uint64_t wake_ns =
        std::min({pilot_.tend(), guard_.tend(outcome_ ? 0 : program_, monitor_), next_sample_ns_});
    const uint64_t time_ns = now_ns();
    if (time_ns < next_sample_ns_) return signals_.wait(wake_ns - std::min(wake_ns, time_ns));
    const uint64_t cpu_before_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    monitor_.sample();
    const uint64_t work_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    const uint64_t interval_ns =
        std::clamp((time_ns - start_ns_) / kSamplesPerElapsed, kMinIntervalNs, kMaxIntervalNs);
    next_sample_ns_ = now_ns() + std::max(interval_ns, kRestPerSample * work_ns);
    return std::nullopt;
  }

  Monitor monitor_;
  Pilot pilot_;
  MemoryGuard& guard_;
  Signals& signals_;
  pid_t program_;
  uint64_t start_ns_;
  uint64_t next_sample_ns_ = 0;
  std::optional<Outcome> outcome_;
};

}  // namespace

Outcome run_traced(const std::vector<std::string>& command, const model::ResultFolder& folder,
                   const Settings& settings, const std::function<void()>& on_lingering) {
  const std::filesystem::path recordings = folder.processes_path();
  const CollectorPath collector;
  Signals signals;
  MemoryGuard guard(settings.memory_limit_bytes);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that orphans can be waited for
  const uint64_t start_ns = now_ns();
  const pid_t program =
      spawn(command, traced_environment(collector, recordings, settings), signals);
  // Only now, since a program inherits ignored signals. Neither may cost the user the result.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);

  Supervisor supervisor(recordings, settings, signals, guard, program, start_ns);
  std::optional<Keeper> keeper;  // Its thread inherits the held signals.
  if (settings.keep_bytes) keeper.emplace(folder, *settings.keep_bytes);
  Outcome outcome = supervisor.wait_for_program();
  supervisor.wait_for_working_children(on_lingering);
  outcome.stopped_at_bytes = guard.stopped_at_bytes();
  // Whatever became of the command itself, a part of it was killed.
  if (outcome.stopped_at_bytes) outcome.exit = {.signal = SIGKILL};
  if (keeper) outcome.peak_disk_bytes = keeper->finish();
  return outcome;
}

}  // namespace gpuwhy::launch
