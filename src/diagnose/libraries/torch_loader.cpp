#include "diagnose/libraries/torch_loader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnose/libraries/library.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::string_view kFetcher = "/torch/utils/data/_utils/fetch.py";
constexpr std::string_view kOnOneArray =
    "Give an item's numbers as one array or tensor, since the default collate_fn makes a tensor "
    "for each position of a list. For a Hugging Face data set, call with_format(\"torch\").";

bool is_fetching(const model::Stack& stack) { return has_file(stack, {kFetcher}); }

// How a process that makes batches spends its time. The names of the functions tell the parts.
struct BatchWork {
  double fetching_ns = 0;
  double blocked_ns = 0;  // of `fetching_ns`, as are the next three
  double items_ns = 0;
  double collating_ns = 0;
  double numbers_ns = 0;  // in turning Python's numbers into tensors
  double sharing_ns = 0;  // in passing tensors to another process
  size_t samples = 0;
  bool is_iterable = false;

  // A worker that lasts for one short epoch has too few samples to tell.
  [[nodiscard]] bool is_mostly(double part_ns) const {
    constexpr size_t kLeastSamples = 24;
    return samples >= kLeastSamples && 3 * part_ns > 2 * fetching_ns;
  }

  void add(const model::HostSample& sample, const model::Stack& stack) {
    const auto ns = static_cast<double>(sample.duration_ns);
    const auto fetch = std::ranges::find_if(
        stack.frames, [](auto* frame) { return frame->file.ends_with(kFetcher); });
    if (fetch == stack.frames.end()) {
      if (!sample.is_blocked() && has_file(stack, {"/torch/multiprocessing/reductions.py"}))
        sharing_ns += ns;
      return;
    }
    const auto calls = [&](model::Texts names) {
      return std::any_of(stack.frames.begin(), fetch, [&](auto* frame) {
        return frame->is_script && model::contains_any(frame->function, names);
      });
    };
    if (calls({"_new_shared"})) {  // A worker stacks the items straight into shared memory.
      sharing_ns += ns;
      return;
    }
    ++samples;
    fetching_ns += ns;
    blocked_ns += sample.is_blocked() ? ns : 0;
    numbers_ns += calls({"collate_int_fn", "collate_float_fn"}) ? ns : 0;
    if (calls({"collat", "Collat"}))
      collating_ns += ns;
    else if (calls({"__getitem", "__iter__", "__next__"}))
      items_ns += ns;
    // Before Python 3.11, a frame's name lacks its class.
    is_iterable |= (*fetch)->function == "fetch" ? calls({"__iter__", "__next__"}) &&
                                                       !calls({"__getitem", "collat", "Collat"})
                                                 : (*fetch)->function.starts_with("_Iterable");
  }
};

// In the loop's own process, only the loader of the line that waits counts.
BatchWork work_of(const model::Process& maker, const SlowStep& step,
                  const model::StackTable& stacks) {
  const std::string line = stacks[step.spots.front().stack].site_key();
  BatchWork work;
  for (const model::HostSample& sample : maker.samples.all) {
    const model::StackId asker =
        sample.asker != model::StackId::kEmpty ? sample.asker : sample.stack;
    if (&maker != step.process || stacks[asker].site_key() == line)
      work.add(sample, stacks[sample.stack]);
  }
  return work;
}

std::string cheaper_input(const BatchWork& work) {
  const char* method = work.is_iterable ? "__iter__" : "__getitem__";
  if (work.is_mostly(work.collating_ns)) {
    return "the loader's collate_fn cheaper, since the time goes there. If every epoch may use the "
           "same batches and they fit in memory, make them once and keep them.";
  }
  return fmt::format(
      "the data set's {}{} cheaper: do once beforehand what is the same in every epoch, or move "
      "that work to the GPU.",
      method, work.is_mostly(work.items_ns) ? "" : " and the loader's collate_fn");
}

std::string advice_on_pinning(const SlowStep& step, const model::StackTable& stacks) {
  double ns = 0;
  for (const model::CommandSite& site : step.process->profile.sites) {
    if (site.is_pageable &&
        step.process->work[site.work].kind == model::CommandKind::kHostToDevice &&
        step.has_line_of(site.stack, stacks))
      ns += static_cast<double>(site.call_ns) / static_cast<double>(step.loop->steps);
  }
  if (ns == 0) return "";
  return 10 * ns >= step.step_ns
             ? fmt::format(
                   " pin_memory=True, with non_blocking=True in .to(), would hide {} of "
                   "copying besides.",
                   time_text(ns))
             : fmt::format(" pin_memory would not end the wait: the copies take {} of a step.",
                           time_text(ns));
}

// N workers keep up if each can make a batch in the time that N steps take without the wait.
std::string advice_on_workers(const SlowStep& step, const BatchWork& work) {
  constexpr double kMostWaitingWorkers = 32;
  const Meanwhile& makers = step.typical.meanwhile;
  const auto workers = static_cast<double>(makers.threads);
  const double batch_ns = workers > 0 ? workers * step.step_ns : step.idle_ns;
  // The loop takes about half a millisecond to receive each tensor from a worker.
  constexpr double kLeastForWorkersNs = 5e6;
  if (workers == 0 && batch_ns < kLeastForWorkersNs) {
    return fmt::format(
        "Make {} Workers may not help: to receive a batch from one can take as long as to make it.",
        cheaper_input(work));
  }
  const double rest_ns = std::max(step.step_ns - step.idle_ns, 1.0);
  const double needed = std::max(std::ceil(batch_ns / rest_ns), workers + 1);
  const bool compute = 2 * work.blocked_ns <= work.fetching_ns ||
                       (workers > 0 && makers.activity <= model::ThreadActivity::kWaitingForCore);
  // The loop needs a core of its own only while it does not wait.
  const double most = compute ? step.process->cores - (needed < 2 * step.process->cores ? 1 : 0)
                              : kMostWaitingWorkers;
  if (most <= workers ||
      (workers > 0 && makers.activity == model::ThreadActivity::kWaitingForCore)) {
    return "A larger num_workers would not help, since the cores that the job has are in use. Give "
           "it more, or make " +
           cheaper_input(work);
  }
  const std::string cores = count_text(step.process->cores, "core");
  std::string fix =
      needed <= most
          ? fmt::format(
                "Set the DataLoader's num_workers to {}, which would keep up; {}.", needed,
                compute ? "the process has " + cores : "they mostly wait, and need no core each")
          : fmt::format("Set the DataLoader's num_workers to {}{}, for a step of about {}.", most,
                        compute ? ", for the process's " + cores : "", time_text(batch_ns / most));
  if (work.is_iterable && std::min(needed, most) > 1) {
    fix +=
        " Each worker repeats all of an IterableDataset, unless its __iter__ divides the items by "
        "torch.utils.data.get_worker_info().";
  }
  if (workers == 0) {
    fix +=
        " That leaves out the cost of passing batches on and of starting workers. If the data set "
        "stays the same, make the loader once, with persistent_workers=True.";
  }
  return fmt::format(
      "{} {} make {}", fix,
      needed <= most ? "Or" : fmt::format("To keep up it would take {} workers, so also", needed),
      cheaper_input(work));
}

}  // namespace

std::string fit_loader(const SlowStep& step, const model::StackTable& stacks) {
  const bool loads_on_device = std::ranges::any_of(step.loop->beats, [&](model::BeatId id) {
    const model::Beat& beat = step.process->beat(id);
    return (beat.kind == model::BeatKind::kKernel || beat.kind == model::BeatKind::kTransfer) &&
           is_fetching(stacks[beat.stack]);
  });
  if (loads_on_device) {
    return "The data set uses the GPU, which a DataLoader's forked workers cannot, so do not just "
           "raise num_workers. If the data is on the GPU, index it with a whole batch at once. "
           "Otherwise return tensors on the CPU, use workers, and move each batch in the loop.";
  }
  const Meanwhile& makers = step.typical.meanwhile;
  const bool are_workers = makers.process != nullptr && makers.process != step.process;
  // A library's data set calls none of the user's code, so the loop's own stacks show its work.
  const bool loop_makes = makers.process != nullptr
                              ? makers.threads == 0
                              : 2 * step.idle_ns_where(stacks, is_fetching) > step.idle_ns;
  if (step.process->cores == 0 || (!are_workers && !loop_makes)) return "";
  // Workers that cannot keep up deliver together, so that one step in every N waits. Rarer waits,
  // for workers that do not last, come at the start of each epoch.
  if (are_workers && step.steps_apart >= 2 * static_cast<double>(makers.threads) &&
      2 * makers.process->duration_ns < step.loop->total_ns)
    return std::string(kOnStartingWorkers);
  const BatchWork work = work_of(are_workers ? *makers.process : *step.process, step, stacks);
  if (work.sharing_ns > work.fetching_ns) {
    return fmt::format(
        "The workers take longer to pass a batch's tensors to the loop than to make them. Make the "
        "tensors few and small, or set num_workers=0. {}",
        kOnOneArray);
  }
  // One tensor of labels takes far less than this.
  constexpr double kManyTensorsNs = 100'000;
  if (8 * work.numbers_ns > work.fetching_ns &&
      work.numbers_ns > kManyTensorsNs * static_cast<double>(step.loop->steps)) {
    return fmt::format("{} Do that before adding workers, which are slow to pass many tensors on.",
                       kOnOneArray);
  }
  return advice_on_workers(step, work) + advice_on_pinning(step, stacks);
}

}  // namespace gpuwhy::diagnose::libraries
