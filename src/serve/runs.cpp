#include "serve/runs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "format/system.hpp"
#include "serve/refusal.hpp"

namespace gpuwhy::serve {
namespace {

namespace fs = std::filesystem;
using report::Json;
using Words = std::vector<std::string>;

constexpr size_t kMostRunning = 8;
constexpr size_t kOutputKeptBytes = size_t{256} * 1024;
constexpr size_t kMostSamples = 1024;
constexpr int kOutputPollMs = 100;

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) {
    if (word.find('\0') != std::string::npos)
      throw Refusal(Status::kBadRequest, "it has a NUL in it");
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

Words environment_with(const Words& settings) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw Refusal(Status::kBadRequest, fmt::format("\"{}\" is not like NAME=value", setting));
    }
    std::erase_if(entries, [&](const std::string& old) {
      return old.starts_with(setting.substr(0, equals + 1));
    });
    entries.push_back(setting);
  }
  return entries;
}

struct Child {
  pid_t pid;
  int output;
};

// In a session of its own, with none of the server's descriptors or blocked signals.
Child spawn(Words words, Words environment, const fs::path& folder) {
  if (access((folder / ".").c_str(), X_OK) != 0) {
    throw Refusal(Status::kBadRequest,
                  fmt::format("cannot start in {}: {}", folder.string(), strerror(errno)));
  }
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(environment);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Refusal(Status::kConflict, strerror(errno));
  std::array<char, 1024> buffer{};
  const uint64_t descriptors =
      format::number_after(format::read_into("/proc/self/status", buffer), "FDSize:");
  const pid_t pid = fork();  // posix_spawn can change folder from glibc 2.29
  if (pid == 0) {
    setsid();
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    for (uint64_t number = STDERR_FILENO + 1; number < 2 * descriptors; ++number)
      close(static_cast<int>(number));
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (chdir(folder.c_str()) == 0) execve(arguments[0], arguments.data(), variables.data());
    _exit(125);
  }
  const int error = errno;
  close(ends[1]);
  if (pid > 0) return {pid, ends[0]};
  close(ends[0]);
  throw Refusal(Status::kConflict, strerror(error));
}

// gpuwhy adopts the orphans, so this is the whole program.
std::vector<pid_t> program_of(pid_t gpuwhy) {
  std::vector<pid_t> found = {gpuwhy};
  for (size_t next = 0; next < found.size(); ++next) {
    std::error_code gone;
    for (fs::directory_iterator task(fmt::format("/proc/{}/task", found[next]), gone);
         task != end(task); task.increment(gone)) {
      std::ifstream children(task->path() / "children");
      for (pid_t child = 0; children >> child;) found.push_back(child);
    }
  }
  std::erase_if(found, [&](pid_t pid) {
    std::string name;
    std::ifstream(fmt::format("/proc/{}/comm", pid)) >> name;
    return pid == gpuwhy || name == "signal-witness";  // gpuwhy's own helper
  });
  return found;
}

uint64_t resident_bytes_below(pid_t gpuwhy) {
  uint64_t pages = 0;
  for (const pid_t pid : program_of(gpuwhy)) {
    uint64_t size = 0;
    uint64_t resident = 0;
    std::ifstream(fmt::format("/proc/{}/statm", pid)) >> size >> resident;
    pages += resident;
  }
  return pages * static_cast<uint64_t>(getpagesize());
}

// How many bytes at its end are the start of a letter.
size_t unfinished_bytes(std::string_view text) {
  for (size_t back = 1; back <= std::min<size_t>(3, text.size()); ++back) {
    const auto ones =
        static_cast<size_t>(std::countl_one(static_cast<uint8_t>(text[text.size() - back])));
    if (ones != 1) return ones > back ? back : 0;
  }
  return 0;
}

// Empty at the end, and if nothing came in time.
std::string read_some(int descriptor, int timeout_ms) {
  pollfd wanted{descriptor, POLLIN, 0};
  std::array<char, 65536> bytes{};
  const ssize_t got =
      poll(&wanted, 1, timeout_ms) > 0 ? read(descriptor, bytes.data(), bytes.size()) : 0;
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
}

int exit_status_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Words flags_of(const Json& form) {
  Words flags;
  for (const char* name : {"timing", "heap"}) {
    if (form.contains(name))
      flags.push_back(fmt::format("--{}={}", name, form[name].get<std::string>()));
  }
  if (form.value("counters", false)) flags.emplace_back("--counters");
  if (form.value("paused", false)) flags.emplace_back("--start-paused");
  return flags;
}

}  // namespace

Runs::~Runs() {
  for (int round = 0; round < 2; ++round) {
    bool any = false;
    for (const std::lock_guard lock(mutex_); Run & run : runs_) {
      any |= !run.exit_status;
      stop(run);
    }
    if (any && round == 0) sleep(2);
  }
  for (Run& run : runs_) run.watcher.join();
}

std::string Runs::claim_name() const {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("gpuwhy-{:03}", number);
    const auto has_name = [&](const Run& run) { return run.name == name; };
    if (!fs::exists(fs::symlink_status(directory_ / name)) &&
        std::none_of(runs_.begin(), runs_.end(), has_name))
      return name;
  }
}

std::string Runs::start(const Json& form) {
  Words command = form.value("arguments", Words());
  command.insert(command.begin(), form.value("program", ""));
  if (command[0].empty()) throw Refusal(Status::kBadRequest, "name a program");
  const std::lock_guard lock(mutex_);
  const auto is_running = [](const Run& run) { return !run.exit_status; };
  if (std::cmp_greater_equal(std::count_if(runs_.begin(), runs_.end(), is_running), kMostRunning)) {
    throw Refusal(Status::kConflict, "too many programs are running; stop one first");
  }
  std::string name = claim_name();
  Words words = {gpuwhy_, "run", "-q", "-o", directory_ / name};
  for (const Words& more : {flags_of(form), Words{"--"}, command}) {
    words.insert(words.end(), more.begin(), more.end());
  }
  const Child child = spawn(words, environment_with(form.value("environment", Words())),
                            directory_ / form.value("folder", ""));
  Run& run = runs_.emplace_back(Run{name, command, child.pid, form.value("paused", false)});
  run.watcher = std::thread([this, &run, child] { watch(run, child.output); });
  return name;
}

// A child that outlives the program may keep the pipe open, so the end is gpuwhy's own.
void Runs::watch(Run& run, int output) {
  const uint64_t start_ns = format::now_ns();
  uint64_t interval_ns = uint64_t{kOutputPollMs} * 1'000'000;
  for (uint64_t next_ns = 0;;) {
    std::string text = read_some(output, kOutputPollMs);
    if (text.empty()) usleep(20'000);  // the pipe may be closed
    const uint64_t elapsed_ns = format::now_ns() - start_ns;
    const uint64_t resident = elapsed_ns >= next_ns ? resident_bytes_below(run.pid) : 0;
    const std::lock_guard lock(mutex_);
    if (int status = 0; waitpid(run.pid, &status, WNOHANG) == run.pid) {
      run.exit_status = exit_status_of(status);
      text += read_some(output, 0);
    }
    run.output_bytes += text.size();
    run.output += text;
    run.output.erase(0, run.output.size() - std::min(run.output.size(), kOutputKeptBytes));
    if (run.exit_status) break;
    if (resident == 0) continue;
    next_ns = elapsed_ns + interval_ns;
    run.memory.emplace_back(elapsed_ns, resident);
    if (run.memory.size() < kMostSamples) continue;
    std::erase_if(run.memory, [odd = true](const auto&) mutable { return odd = !odd; });
    interval_ns *= 2;
  }
  close(output);
}

Runs::Run& Runs::find(const std::string& name) {
  const auto run =
      std::find_if(runs_.begin(), runs_.end(), [&](const Run& r) { return r.name == name; });
  if (run == runs_.end()) throw Refusal(Status::kNotFound, "this server has started no such run");
  return *run;
}

Json Runs::summary_of(const Run& run) {
  const char* state = run.exit_status ? "ended"
                      : run.stops > 0 ? "stopping"
                      : run.paused    ? "paused"
                                      : "collecting";
  return {{"name", run.name},
          {"command", run.command},
          {"state", state},
          {"exit_status", report::or_null(run.exit_status)}};
}

Json Runs::list() const {
  const std::lock_guard lock(mutex_);
  return report::array_of(runs_, summary_of);
}

Json Runs::status(const std::string& name, uint64_t from) {
  const std::lock_guard lock(mutex_);
  const Run& run = find(name);
  std::string_view unseen = run.output;
  unseen.remove_prefix(
      unseen.size() -
      std::min<uint64_t>(run.output_bytes - std::min(from, run.output_bytes), unseen.size()));
  const size_t held_back = run.exit_status ? 0 : unfinished_bytes(unseen);
  unseen.remove_suffix(held_back);
  std::error_code ignored;
  Json json = summary_of(run);
  json.update({{"output", unseen},
               {"output_bytes", run.output_bytes - held_back},
               {"memory", run.memory},
               {"has_result", fs::exists(directory_ / name, ignored)}});
  return json;
}

// It is asked the first time, and killed after that. gpuwhy is spared, to finish the result.
void Runs::stop(Run& run) {
  if (run.exit_status) return;
  const int signal = run.stops++ == 0 ? SIGTERM : SIGKILL;
  for (const pid_t pid : program_of(run.pid)) kill(pid, signal);
}

void Runs::steer(const std::string& name, const std::string& action) {
  std::unique_lock lock(mutex_);
  Run& run = find(name);
  if (run.exit_status) throw Refusal(Status::kConflict, "the run has ended");
  if (action == "stop") return stop(run);
  if (action != "pause" && action != "resume") throw Refusal(Status::kBadRequest, "no such action");
  lock.unlock();
  const Child child = spawn({gpuwhy_, action, directory_ / name}, environment_with({}), directory_);
  int status = 0;
  waitpid(child.pid, &status, 0);
  const std::string said = read_some(child.output, 0);
  close(child.output);
  if (status != 0) throw Refusal(Status::kConflict, said);
  lock.lock();
  run.paused = action == "pause";
}

}  // namespace gpuwhy::serve
