#include "diagnose/time/idle_wording.hpp"

#include <fmt/format.h>

#include <set>

#include "diagnose/host/waits.hpp"
#include "diagnose/libraries/python.hpp"
#include "diagnose/support/units.hpp"

namespace gpuwhy::diagnose::device_idle {
namespace {

using model::ThreadActivity;

constexpr size_t kMostSpots = 4;
constexpr double kLeastSpotShare = 0.05;
constexpr double kLeastAdvisedShare = 0.4;

struct Words {
  const char* reason;
  std::string doing;  // completes "Each step spends 5 ms "
  std::string more;
  std::string fix;
  model::StackId stack{};  // if it is not that of the most time
};

// The advice for the frames that have the most time, if that is a large part of it. Else null.
const FrameAdvice* advice_for_frames(const SlowStep& found, const model::StackTable& stacks) {
  std::map<std::string_view, std::pair<double, const FrameAdvice*>> by_fix;
  std::pair<double, const FrameAdvice*> most{kLeastAdvisedShare * found.idle_ns, nullptr};
  for (const auto& [stack, ns] : found.idle_ns_by_stack) {
    const FrameAdvice* advice = advice_for(found.typical.pursuit, stacks[stack]);
    if (advice == nullptr) continue;
    auto& sum = by_fix[advice->fix];
    sum = {sum.first + ns, advice};
    if (sum.first > most.first) most = sum;
  }
  return most.second;
}

// The advice for the frames. Failing that, the library's advice, tailored to the step if possible,
// and failing that `usual`.
std::string advice_of(const SlowStep& found, const model::StackTable& stacks,
                      std::string_view Library::*kind, std::string_view usual,
                      Fitting Library::*fit = nullptr) {
  if (const FrameAdvice* advice = advice_for_frames(found, stacks)) return std::string(advice->fix);
  const Library* library = found.typical.library;
  if (library == nullptr) return std::string(usual);
  const std::string fitted =
      fit != nullptr && library->*fit != nullptr ? (library->*fit)(found, stacks) : "";
  return !fitted.empty() ? fitted : std::string((library->*kind).empty() ? usual : library->*kind);
}

// "Meanwhile 2 worker processes spend their time in __getitem__ (data.py:7)."
std::string meanwhile_text(const SlowStep& found, const model::StackTable& stacks) {
  const Meanwhile& meanwhile = found.typical.meanwhile;
  if (meanwhile.process == nullptr) return "";
  // A forked worker's stack goes on from the line that started it, which it does not run.
  const bool is_inherited =
      meanwhile.process != found.process &&
      std::ranges::any_of(frames_within_site(stacks[meanwhile.stack]), [](auto* frame) {
        return frame->file.ends_with("/multiprocessing/popen_fork.py");
      });
  const std::string spot = is_inherited ? "library code" : spot_text(stacks[meanwhile.stack]);
  const char* how = meanwhile.activity == ThreadActivity::kSleeping  ? "asleep in"
                    : meanwhile.activity == ThreadActivity::kReading ? "reading in"
                    : meanwhile.activity == ThreadActivity::kPolling ? "waiting for a reply in"
                                                                     : "in";
  if (meanwhile.threads == 0)
    return fmt::format(" The same thread prepares that input, and spends most of the time {} {}.",
                       how, spot);
  const bool is_one = meanwhile.threads == 1;
  const std::string who =
      meanwhile.process != found.process
          ? (is_one ? "a child process" : count_text(meanwhile.threads) + " child processes")
          : (is_one ? "another thread" : count_text(meanwhile.threads) + " other threads");
  return fmt::format(" Meanwhile {} {} mostly {} {}.", who, is_one ? "is" : "are", how, spot);
}

// Says how much of the idle time would be hidden by overlapping the host's work with the device's.
std::string overlap_advice(const SlowStep& found, std::string_view how) {
  if (4 * found.busy_ns < found.idle_ns) return "";
  return fmt::format(" Or {}: that hides {}.", how,
                     found.busy_ns >= found.idle_ns
                         ? "all of it"
                         : fmt::format("up to {} of it in each step", time_text(found.busy_ns)));
}

Words words_for_host_code(const SlowStep& found, const model::StackTable& stacks) {
  const HotSpot& first = found.spots.front();
  const model::Stack& stack = stacks[first.stack];
  const bool is_one_spot = 4 * first.ns >= 3 * found.idle_ns;
  Words words{"host-code", is_one_spot ? "in " + spot_text(stack) : "in host code"};
  std::vector<std::string> parts;
  for (const HotSpot& spot : found.spots) {
    if (parts.size() < kMostSpots && spot.ns >= kLeastSpotShare * found.idle_ns) {
      parts.push_back(fmt::format("{} in {}", time_text(spot.ns), spot_text(stacks[spot.stack])));
    }
  }
  if (parts.size() > 1 || (!is_one_spot && !parts.empty()))
    words.more = fmt::format(" It spends {}.", list_text(parts));
  const bool is_elsewhere = found.typical.meanwhile.process != nullptr;
  if (!found.callee.empty() && !is_elsewhere)
    words.more += fmt::format(" At this line, most of the time is inside {}.", found.callee);
  if (found.typical.sample->stack != found.typical.stack) {
    words.more +=
        " Another thread runs that code, and holds Python's global interpreter lock, for which the "
        "loop waits.";
    words.fix =
        "Threads of one interpreter take turns. Make that work quicker, or move it to another "
        "process, or to several if each step needs its result.";
    return words;
  }
  words.more += meanwhile_text(found, stacks);
  if (2 * found.collecting_ns > found.idle_ns) {
    words.more += " That is mostly Python's garbage collector, which goes through all its objects.";
    words.fix = advice_on_collections(stack, stacks);
    return words;
  }
  if (const FrameAdvice* advice = is_elsewhere ? nullptr : advice_for_frames(found, stacks)) {
    words.fix = advice->fix;
    return words;
  }
  const bool is_interpreted =
      stack.site != nullptr && stack.site->is_script && found.callee.empty();
  words.fix = fmt::format(
      "Make {} code quicker{}, or run it less often. If it is arithmetic on the data, move it into "
      "a kernel.{}",
      is_elsewhere ? "that" : "this",
      is_interpreted ? ", with operations on whole arrays in place of any Python loop over items"
                     : "",
      overlap_advice(found,
                     "launch the next step before this work and wait after it, with two sets of "
                     "buffers if it needs the last results"));
  return words;
}

// Whether the script's line calls a single library function that enqueues from several lines.
bool is_in_one_routine(const SlowStep& found, const model::StackTable& stacks) {
  constexpr size_t kLeastLines = 4;
  std::set<uint32_t> lines;
  // It also counts if that call launches several kernels and the step has nothing else.
  std::set<model::StackId> launches;
  bool has_others = false;
  for (const model::BeatId id : found.loop->beats) {
    const model::Stack& stack = stacks[found.process->beat(id).stack];
    const auto names = callees_of(stack);
    if (names.empty() || names.front() != found.callee) {
      has_others = true;
      continue;
    }
    if (found.process->beat(id).kind == model::BeatKind::kKernel)
      launches.insert(found.process->beat(id).stack);
    for (const model::Frame* frame : frames_within_site(stack)) {
      if (frame->is_script && found.callee.ends_with("'s " + frame->function))
        lines.insert(frame->line);
    }
  }
  const bool is_in_one_call = !has_others && launches.size() > 2;
  return (lines.size() >= kLeastLines || is_in_one_call) &&
         4 * found.spots.front().ns >= 3 * found.idle_ns;
}

// A line of the script's that runs many times in each step, on a few elements each time. The time
// of its backward pass is at another line, so it is found by its launches.
void blame_loop_over_elements(const SlowStep& found, const model::StackTable& stacks,
                              Words& words) {
  constexpr uint64_t kLeastRounds = 32;
  constexpr uint64_t kMostThreads = 1024;
  constexpr double kLeastShare = 0.15;  // of the step's commands
  struct Line {
    uint64_t launches = 0;
    model::StackId stack{};
  };
  const uint64_t steps = found.loop->steps;
  std::map<std::string, Line> lines;
  for (const model::CommandSite& site : found.process->profile.sites) {
    const model::Stack& stack = stacks[site.stack];
    if (site.calls < kLeastRounds * steps || site.largest.threads - 1 >= kMostThreads ||
        stack.site == nullptr || !stack.site->is_script || stack.starts_backward_pass ||
        stack.in_compiled_loop || !found.has_line_of(site.stack, stacks) ||
        std::ranges::any_of(frames_within_site(stack), &model::Frame::is_script))
      continue;
    Line& line = lines[stack.site_key()];
    line = {line.launches + site.calls, site.stack};
  }
  Line most;
  for (const auto& [key, line] : lines) most = line.launches > most.launches ? line : most;
  const auto launches = static_cast<double>(most.launches) / static_cast<double>(steps);
  if (launches == 0 || launches < kLeastShare * found.loop->commands_per_step) return;
  words.stack = most.stack;
  words.more += fmt::format(" This line launches {} in each step, each for only a few elements.",
                            count_text(launches, "kernel"));
  words.fix =
      "Replace the Python loop around this line with operations on whole arrays, such as "
      "broadcasting, a matrix product or indexing by an array. If each round needs the one "
      "before: " +
      words.fix;
}

Words words_for_holdup(const SlowStep& found, const model::StackTable& stacks) {
  if (holdup_in(stacks[found.typical.stack]) == Holdup::kLock) {
    return {"input", "waiting for a lock", meanwhile_text(found, stacks),
            "If that code holds the lock, release it first. Hold a lock only while the shared data "
            "is read or changed."};
  }
  return {"input", "waiting for room in a full queue", meanwhile_text(found, stacks),
          "The queue is emptied more slowly than the loop fills it. Put less into it, make that "
          "code quicker, or take from it in several workers."};
}

// How many of the process's threads want a core for much of the loop.
size_t busy_threads_of(const SlowStep& found, const model::StackTable& stacks) {
  const std::set<uint32_t> of_device =
      std::ranges::any_of(found.process->devices,
                          [](auto& device) { return device.uses_host_memory; })
          ? runtime_threads_of(*found.process, stacks)
          : std::set<uint32_t>();
  std::map<uint32_t, uint64_t> ns_by_thread;
  for (const model::HostSample& sample : found.process->samples.all) {
    if (!sample.is_blocked() && !of_device.contains(sample.thread) &&
        sample.time_ns >= found.loop->warm_ns && sample.time_ns <= found.loop->end_ns)
      ns_by_thread[sample.thread] += sample.duration_ns;
  }
  return static_cast<size_t>(std::ranges::count_if(ns_by_thread, [&](const auto& thread) {
    return 4 * thread.second >= found.loop->steady_ns;
  }));
}

Words words_for_lack_of_cores(const SlowStep& found, const model::StackTable& stacks) {
  Words words{"no-core", "waiting for a free core",
              " The thread is ready to run, but other threads or programs have the cores that it "
              "may use, or its quota of processor time is spent.",
              "Give the job more cores, or run fewer workers, threads and other programs beside "
              "it. taskset -cp PID shows which cores it may use."};
  const size_t threads = busy_threads_of(found, stacks);
  const uint32_t cores = found.process->cores;
  if (cores == 0 || threads <= cores) return words;
  words.more = fmt::format(" The process has {}, and started with only {} to run on.",
                           count_text(threads, "busy thread"), count_text(cores, "core"));
  const auto& variables = found.process->variables;
  const std::string more_cores =
      variables.contains("OMPI_COMM_WORLD_RANK")
          ? "pass --bind-to none to mpirun, which otherwise binds each rank to a part of them"
          : fmt::format("give it {0}, as with --cpus-per-task={0} under Slurm", threads);
  words.fix = fmt::format(
      "If the machine has more cores, {}. If not, give those threads less to do: fewer threads "
      "would save "
      "only the switching between them.",
      more_cores);
  return words;
}

Words words_for(const SlowStep& found, const model::StackTable& stacks) {
  const Moment& typical = found.typical;
  const Library* library = typical.library;
  switch (typical.pursuit) {
    case Pursuit::kDispatch: {
      const std::string_view name = library != nullptr ? library->name : "a library";
      Words words{
          "dispatch", fmt::format("in {}'s overhead for each operation, API calls included,", name),
          fmt::format(" A step has {}, so that is {} for each.",
                      count_text(found.loop->commands_per_step, "device command"),
                      time_text(found.idle_ns / std::max(1.0, found.loop->commands_per_step))),
          advice_of(found, stacks, &Library::on_dispatch,
                    "Give each operation more to do, or join several into one kernel.",
                    &Library::fit_dispatch)};
      // The user cannot join the operations of a library's own routine, such as a solver.
      if (library != nullptr && library->runs_eagerly && is_in_one_routine(found, stacks)) {
        words.fix = fmt::format(
            "The operations are inside {}. Give each call of it more work, such as larger arrays.",
            found.callee);
      }
      if (library != nullptr) blame_loop_over_elements(found, stacks, words);
      return words;
    }
    case Pursuit::kInput: {
      const bool is_made_elsewhere = typical.meanwhile.threads > 0;
      if (typical.meanwhile.process == nullptr && library == nullptr &&
          typical.sample->activity == ThreadActivity::kPolling) {
        return {"input", "waiting for a message or a timer",
                " It is in poll or epoll, where an event loop also spends its sleeps.",
                "If it waits for data, ask for the next few inputs ahead. If the loop sleeps, as "
                "in asyncio.sleep, "
                "shorten that, or launch the next step before it."};
      }
      if (typical.sample->activity == ThreadActivity::kWaitingForChild && library == nullptr) {
        return {"input", "waiting for a child process to end", meanwhile_text(found, stacks),
                "Start it earlier, or start several at once, and wait only when its result is "
                "needed. Or run it less often."};
      }
      if (library == nullptr && found.process->cores > 0 &&
          typical.meanwhile.threads >= found.process->cores &&
          typical.meanwhile.activity <= ThreadActivity::kWaitingForCore) {
        return {
            "input", "waiting for input", meanwhile_text(found, stacks),
            fmt::format("Make that code quicker, or give the job more cores. It started with {}, "
                        "so more threads or processes would not help.",
                        count_text(found.process->cores, "core"))};
      }
      const bool computes = !typical.sample->is_blocked() && typical.meanwhile.process == nullptr;
      return {
          "input", computes ? "loading input" : "waiting for input",
          typical.meanwhile.process != nullptr ? meanwhile_text(found, stacks)
          : typical.sample->is_blocked()       ? " It is blocked on a file, a pipe or a socket."
                                               : "",
          advice_of(found, stacks, &Library::on_input,
                    is_made_elsewhere ? "Prepare several inputs at once, in more threads or "
                                        "processes, or make that code quicker."
                                      : "Fetch ahead, on other threads, and keep a few inputs "
                                        "ready. Or keep the data in memory, or on a faster disk.",
                    &Library::fit_input)};
    }
    case Pursuit::kOutput:
      return {"host-code", "writing output", "",
              "Write less often, or hand the data to another thread that writes it."};
    case Pursuit::kCompiling:
      return {"host-code", "compiling", " The compilation keeps recurring after the warm-up.",
              advice_of(found, stacks, &Library::on_compiling,
                        "Compile once, before the loop, and pass what changes as arguments.")};
    case Pursuit::kTuning:
      return {
          "host-code", "trying out kernels",
          " A library times its kernels for each new size, and new sizes keep coming.",
          advice_of(found, stacks, &Library::on_tuning, "Keep sizes the same from step to step.")};
    case Pursuit::kSleep:
      return {"sleep", "asleep",
              found.callee.empty() ? "" : fmt::format(" The sleep is inside {}.", found.callee),
              (found.callee.empty()
                   ? "Remove the sleep, or wait for the event itself if it polls for one."
                   : "It may be polling, or backing off. See whether that call can wait without a "
                     "timeout, or with a shorter interval.") +
                  overlap_advice(found, "launch the next step before the sleep and wait after it")};
    case Pursuit::kOtherWait:
      if (typical.meanwhile.process != nullptr && holdup_in(stacks[typical.stack]) != Holdup::kNone)
        return words_for_holdup(found, stacks);
      return {"sleep", "blocked",
              " No other thread or child process was seen to work for much of that time, so it may "
              "be waiting "
              "for a timeout or for another program.",
              "Find what this line waits for, and shorten that wait." +
                  overlap_advice(found, "launch the next step before it")};
    case Pursuit::kNoCore: return words_for_lack_of_cores(found, stacks);
    case Pursuit::kOtherRank:
      return {"other-rank", "in communication with other ranks",
              " That is the transfer itself, or a wait for a rank that comes later.",
              "Exchange less or less often, or start the exchange before the kernels that do not "
              "need it and wait for it after them."};
    default: return words_for_host_code(found, stacks);
  }
}

}  // namespace

bool has_hint(Pursuit pursuit) {
  return pursuit != Pursuit::kApiCall && pursuit != Pursuit::kDeviceWait &&
         pursuit != Pursuit::kImport;
}

Finding word(const SlowStep& found, const model::StackTable& stacks) {
  const Words words = words_for(found, stacks);
  const bool names_one_spot =
      words.doing.starts_with("in " + spot_text(stacks[found.spots.front().stack]));
  const double each_ns = names_one_spot ? found.spots.front().ns : found.idle_ns;
  const bool is_rare = found.steps_apart > 1;
  return {.stack = words.stack != model::StackId::kEmpty ? words.stack : found.spots.front().stack,
          .title = fmt::format(
              "{} spends {} {} while the device has no work",
              is_rare ? fmt::format("One step in {}", count_text(found.steps_apart)) : "Each step",
              time_text(each_ns * found.steps_apart), words.doing),
          .detail = fmt::format("{} step takes {}, and the device works for {} of it.{}",
                                is_rare ? "On average a" : "A", time_text(found.step_ns),
                                time_text(found.busy_ns), words.more),
          .fix = words.fix,
          .evidence = {{fact::reason, words.reason}}};
}

}  // namespace gpuwhy::diagnose::device_idle
