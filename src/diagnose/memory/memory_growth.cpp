// memory-growth: growth that may or may not be a leak, and growth that no line's blocks explain.
#include <fmt/format.h>

#include "diagnose/diagnose.hpp"
#include "diagnose/memory/leak.hpp"
#include "diagnose/support/advice.hpp"
#include "diagnose/support/merge.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"

namespace gpuwhy::diagnose::memory_growth {
namespace {

using model::Epoch;

struct Words {
  const char* reason;
  const char* seen;
  const char* test;  // how the user can find out whether it is a leak; null if it is not
};
constexpr const char* kRunLonger =
    "Run it for several times as many steps: a leak goes on, and a cache levels off.";
constexpr const char* kIfNeeded =
    "If the program needs all of it at once, there is nothing to change.";
constexpr std::array kDoubts = {
    Words{"in-use",
          "Later steps use or free the earlier ones, so they may be a cache or a history.",
          kRunLonger},
    Words{"just-stopped", "It stopped growing, but only shortly before its loop ended.",
          kRunLonger},
    Words{"few-rises", "It rose too few times to show a trend.", kRunLonger},
    Words{"slowing", "It grows ever more slowly, as a cache does that is still filling.",
          kRunLonger},
    Words{"uneven", "It rose too unevenly to tell a leak from a cache that is still filling.",
          kRunLonger},
    Words{"loading",
          "The program did other work too, so this may be data that it loads or builds for that "
          "work.",
          kIfNeeded},
    Words{"later-phase",
          "It was freed before the program's last work, so it may have been gathered for that.",
          kIfNeeded},
    Words{"one-pass",
          "Each step used different data that had been loaded earlier, so this may be one pass "
          "through a network or a data set.",
          kIfNeeded},
    Words{"one-array",
          "One array is replaced by ever larger ones, as in a sweep of sizes or a sequence that is "
          "extended.",
          kIfNeeded},
    Words{
        "joined",
        "One block of the same size was made after the loop, so these may be the parts of a "
        "result.",
        "If the program needs all of it at once, allocate the result first and fill it in place."},
    Words{"one-call",
          "The loop seems to be a library's own, inside one call, so this may be what that call "
          "builds.",
          kIfNeeded},
    Words{"ran-again",
          "The line ran as often again later and kept no more, so it may have filled a cache.",
          kRunLonger},
    Words{"queued",
          "It was kept while the loop's commands were queued, and freed once they had run.",
          "Wait for the queue more often if you want it smaller."},
    Words{"released",
          "They were all released afterwards, as by a program that waits for them or reads their "
          "times.",
          kIfNeeded},
    Words{"model-state",
          "A model's forward pass keeps replacing the same few tensors with longer ones, as it "
          "does a cache of keys and values while it generates.",
          "If that is so, it grows with the batch and the length of the text, and there is nothing "
          "to change."},
    Words{"uncollected", "Julia may not have collected it yet.", kRunLonger},
    Words{"replacing",
          "Older memory was freed meanwhile, so these may be taking the place of others from "
          "before gpuwhy attached, as in a queue or a cache.",
          "Attach for several times as long: a leak goes on, and a queue or a cache levels off."},
    Words{"library-cache", "It is in a library's cache, which has a limit.", nullptr}};

struct Case {
  const model::Process* process;
  double bytes;
  const model::Process* parent = nullptr;  // set if the growth is copies of this process's pages
  const model::Loop* loop = nullptr;
  uint64_t processes = 1;

  [[nodiscard]] double weight() const {
    return bytes + static_cast<double>(process->host_memory.inherited_bytes);
  }
  void absorb(const Case& other) {
    bytes += other.bytes;
    ++processes;
  }
};

// Finds pages that a forked child copied on write. A child's pages also become private when its
// parent ends or frees them, which costs nothing. Small amounts are ignored, since every forked
// interpreter copies a few megabytes as it starts.
std::optional<Case> copies_by(const model::Process& child, const model::Run& run) {
  const auto bytes = static_cast<double>(child.host_memory.copied_bytes);
  if (!child.parent || bytes < kMaterialBytes) return std::nullopt;
  const model::Process& parent = run.processes[*child.parent];
  const auto& own = child.history.epochs;
  const auto top =
      std::ranges::max_element(own, [](auto& a, auto& b) { return a.own_bytes < b.own_bytes; });
  const uint64_t then_ns = child.start_unix_ns - parent.start_unix_ns + top->time_ns;
  const size_t then = std::max<size_t>(parent.history.epoch_at(then_ns), 1) - 1;
  const bool parent_kept_them =
      then_ns <= parent.duration_ns &&
      4 * parent.history.epochs[then].own_bytes >= 3 * child.host_memory.inherited_bytes;
  return parent_kept_them ? std::optional(Case{&child, bytes, &parent}) : std::nullopt;
}

// Returns the largest copies that existed together, since a loader may start new workers for each
// epoch.
std::vector<Case> copies_at_peak(const model::Run& run) {
  std::vector<Case> all;
  for (const model::Process& process : run.processes) {
    if (const auto copies = copies_by(process, run)) all.push_back(*copies);
  }
  const auto is_alive = [](const Case& worker, uint64_t unix_ns) {
    const model::Process& process = *worker.process;
    return process.start_unix_ns <= unix_ns &&
           unix_ns <= process.start_unix_ns + process.duration_ns;
  };
  double peak_bytes = 0;
  uint64_t peak_ns = 0;
  for (const Case& newest : all) {
    const uint64_t then_ns = newest.process->start_unix_ns;
    double bytes = 0;
    for (const Case& worker : all) bytes += is_alive(worker, then_ns) ? worker.bytes : 0;
    if (bytes > peak_bytes) std::tie(peak_bytes, peak_ns) = std::pair(bytes, then_ns);
  }
  std::erase_if(all, [&](const Case& worker) { return !is_alive(worker, peak_ns); });
  return all;
}

// Finds growth in resident memory that no block explains. Its floor must keep rising through the
// later part of the loop, or of the run if `loop` is null.
std::optional<Case> unexplained_in(const model::Process& process, const model::Loop* loop) {
  const model::History& history = process.history;
  const bool has_buffers =
      process.heap == format::HeapMode::kOff &&
      std::ranges::any_of(process.devices, [](auto& device) { return device.uses_host_memory; });
  const auto unexplained_at = [&](const Epoch& epoch) {
    return epoch.unexplained_bytes -
           (has_buffers ? std::min(epoch.unexplained_bytes, epoch.device_bytes) : 0);
  };
  // Skip the warm-up: a runtime maps a lot of memory as it starts and as it runs its first kernel.
  const auto first = std::partition_point(
      history.epochs.begin(), history.epochs.end() - 1, [&](const Epoch& epoch) {
        return loop != nullptr
                   ? epoch.time_ns < (loop->warm_up_steps > 0 ? loop->warm_ns : loop->start_ns)
                   : epoch.launches == 0 && history.epochs.back().launches > 0;
      });
  const auto last =
      history.epochs.begin() +
      static_cast<ptrdiff_t>(history.epoch_at(loop != nullptr ? loop->end_ns : UINT64_MAX));
  auto top = std::max_element(
      first, last + 1, [&](auto& a, auto& b) { return unexplained_at(a) < unexplained_at(b); });
  std::vector<Point> points;
  for (auto epoch = top; epoch->rss_bytes > 0; --epoch) {
    const Point point{static_cast<double>(epoch->awake_ns),
                      static_cast<double>(unexplained_at(*epoch))};
    if (points.empty() || point.y < points.front().y) points.insert(points.begin(), point);
    if (point.y == points.front().y) points.front() = point;
    if (epoch == first) break;
  }
  const Trend trend = trend_of(points);
  const double bytes =
      points.empty() ? 0
                     : std::min(trend.mean_rate * trend.span, points.back().y - points.front().y);
  const auto sampled = std::find_if(first, top, [](auto& epoch) { return epoch.rss_bytes > 0; });
  const auto rss_gain =
      static_cast<double>(top->rss_bytes) - static_cast<double>(sampled->rss_bytes);
  const bool lasts = 4 * (last->awake_ns - top->awake_ns) <= last->awake_ns - first->awake_ns;
  // The threshold is higher outside a loop, because libraries take such memory as they start.
  const bool is_much = loop != nullptr
                           ? lasts && 2 * bytes >= rss_gain
                           : 2 * bytes >= static_cast<double>(process.host_memory.peak_bytes);
  return trend.rises >= 5 && bytes >= kMaterialBytes && trend.centre >= 0.3 && trend.noise < 0.15 &&
                 is_much
             ? std::optional(Case{&process, bytes, nullptr, loop})
             : std::nullopt;
}

Finding describe_copies(const Case& found, const model::Run& run) {
  const uint64_t job_bytes = model::peak_job_bytes(run);
  Finding finding{
      .cause = "copy-on-write",
      .title =
          fmt::format("Forked workers copy {} of their parent's memory", size_text(found.bytes)),
      .detail = fmt::format(
          "A forked process shares its parent's pages until one of the two writes to them. With "
          "the copies of {}, the job grew to {} while no process's own figure showed it.",
          count_text(found.processes, "worker"), size_text(job_bytes)),
      .fix = model::is_python_interpreter(found.parent->executable)
                 ? "Python writes to an object whenever it reads one, to count the reference. Keep "
                   "what the workers read in a few NumPy arrays or tensors, not in lists or dicts "
                   "of many objects, and call gc.freeze() before they start. Fewer workers make "
                   "fewer copies."
                 : "Keep what the workers only read in pages that nothing writes to "
                   "after the fork, or in a shared mapping.",
      .evidence = {{fact::grown_bytes, model::to_count(found.bytes)},
                   {fact::workers, found.processes},
                   {fact::job_bytes, job_bytes}}};
  std::map<std::string, std::pair<int64_t, model::StackId>> lines;
  for (const model::Holding& holding : found.parent->history.holdings) {
    const model::Stack& stack = run.stacks[holding.stack];
    if (holding.kind != model::ObjectKind::kNone || stack.source_hash == 0 || stack.is_made_once)
      continue;
    auto& line = lines[stack.site_key()];
    line = {line.first + holding.peak, holding.stack};
  }
  const auto largest =
      std::ranges::max_element(lines, [](auto& a, auto& b) { return a.second < b.second; });
  if (largest != lines.end() &&
      2 * static_cast<double>(largest->second.first) >=
          static_cast<double>(found.process->host_memory.inherited_bytes)) {
    finding.stack = largest->second.second;
    finding.detail += fmt::format(" This line made most of the parent's memory: {}.",
                                  size_text(largest->second.first));
  }
  return finding;
}

// Loops that take turns, as training and validation do, span the same rise.
std::string when_text(const model::Loop& loop, const model::Process& process) {
  std::vector<std::string> lines;
  for (const model::Loop& each : process.loops) {
    const uint64_t from_ns = std::max(each.start_ns, loop.start_ns);
    if (std::min(each.end_ns, loop.end_ns) >= from_ns + (loop.end_ns - loop.start_ns) / 2 &&
        !process.is_part_of_another(each))
      lines.push_back(line_text(each.site));
  }
  if (lines.empty()) return "";
  return fmt::format(" during the loop{} at {}", lines.size() > 1 ? "s" : "", list_text(lines));
}

Finding describe_unexplained(const Case& found) {
  const model::Process& process = *found.process;
  return {.cause = "unattributed",
          .title = fmt::format("Resident memory grows by {} that no recorded block explains",
                               size_text(found.bytes)),
          .detail = fmt::format(
              "It keeps rising{}{}. {} A longer run would show whether it levels off.",
              process.host_memory.inherited_bytes > 0 ? " in a forked process" : "",
              found.loop != nullptr ? when_text(*found.loop, process) : "",
              process.heap == format::HeapMode::kOff
                  ? "The heap was not recorded."
                  : "It does not come through malloc, new or mmap, or it is free space that the "
                    "heap cannot use again."),
          .fix = process.heap == format::HeapMode::kOff
                     ? "Run it again without --heap off, to see the line."
                     : "Run it with MALLOC_MMAP_THRESHOLD_=65536. If the growth stops, small "
                       "blocks that stay were fragmenting the heap: fill one array in place of "
                       "many, or keep that setting, which can slow the program. If it goes on, "
                       "look for sbrk, shared memory, threads that are never joined, "
                       "or an allocator that is linked into the program.",
          .plots = {plot_host_memory(process)},
          .evidence = {{fact::grown_bytes, model::to_count(found.bytes)}}};
}

}  // namespace

void describe(const Leak& leak, Finding& finding) {
  const Words& words = kDoubts.at(static_cast<size_t>(leak.doubt) - 1);
  const model::Holding& holding = *leak.holding;
  finding.rule = rule_called("memory-growth");
  finding.cause = holding.is_on_host() ? "host" : "device";
  finding.title = fmt::format(
      "The total kept by this line grows to {}",
      holding.is_memory() ? fmt::format("{} of {} memory", size_text(leak.amount), finding.cause)
                          : count_text(leak.amount, noun_for(holding, leak.cause)));
  if (words.test != nullptr) {
    finding.detail += " This may not be a leak.";
    finding.fix = fmt::format("{} If it is a leak: {}", words.test, finding.fix);
  }
  finding.detail += fmt::format(" {}", words.seen);
  finding.evidence.push_back({fact::reason, words.reason});
  for (Fact& each : finding.evidence) {
    if (each.name == fact::leaked_bytes.name) each.name = fact::grown_bytes.name;
  }
}

std::vector<Finding> find(const model::Run& run) {
  Merger<Case> merger;
  for (const Case& copies : copies_at_peak(run))
    merger.add("copies " + copies.process->executable, copies);
  for (const model::Process& process : run.processes) {
    std::optional<Case> found = unexplained_in(process, nullptr);
    for (const model::Loop& loop : process.loops) {
      if (process.is_warm_up(loop)) continue;
      if (const auto in_loop = unexplained_in(process, &loop);
          in_loop && (!found || found->loop == nullptr))
        found = in_loop;
    }
    if (found && !is_tool(process, run)) merger.add(process.executable, *found);
  }
  return merger.findings([&](const Case& found) {
    Finding finding =
        found.parent != nullptr ? describe_copies(found, run) : describe_unexplained(found);
    finding.memory = Memory::kHost;
    return finding;
  });
}

}  // namespace gpuwhy::diagnose::memory_growth
