#include "report/notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "diagnose/support/units.hpp"
#include "model/symbols/code_owner.hpp"

namespace gpuwhy::report {
namespace {

using diagnose::count_text;
using model::Process;
using Notes = std::vector<std::string>;

// Adds the note once, naming the processes for which `applies` holds. It is given the first of
// them.
void note_processes(const model::Run& run, Notes& notes, const auto& applies,
                    const auto& text_for) {
  const auto first = std::find_if(run.processes.begin(), run.processes.end(), applies);
  if (first == run.processes.end()) return;
  const auto others = std::count_if(first + 1, run.processes.end(), applies);
  std::string who =
      fmt::format("process {} ({})", first->pid, model::file_name_of(first->executable));
  if (others > 0) who += fmt::format(" and {}", count_text(others, "other"));
  notes.push_back(text_for(who, *first));
}

void note_recordings(const model::Run& run, Notes& notes) {
  note_processes(
      run, notes, [](const Process& p) { return p.cut; },
      [](const auto& who, const Process&) {
        return fmt::format(
            "The recording of {} was cut short or damaged. This report covers what comes before "
            "the cut.",
            who);
      });
  note_processes(
      run, notes, [](const Process& p) { return p.stop_errno != 0; },
      [](const auto& who, const Process& p) {
        return fmt::format(
            "Recording of {} stopped early: {}. The program went on, and this report covers only "
            "its first {}.",
            who, strerror(static_cast<int>(p.stop_errno)), diagnose::time_text(p.duration_ns));
      });
  note_processes(
      run, notes, [](const Process& p) { return p.dropped_records != 0 && p.stop_errno == 0; },
      [](const auto& who, const Process& p) {
        return fmt::format(
            "Records of {} were dropped ({} of the first), so counts may be low. It had no file "
            "descriptor to spare.",
            who, count_text(p.dropped_records));
      });
  note_processes(
      run, notes, [](const Process& p) { return p.ending == model::Ending::kRunning; },
      [](const auto& who, const Process&) {
        return fmt::format("Still running: {}. Run gpuwhy report again later for the rest.", who);
      });
  if (run.unreadable_recordings > 0) {
    notes.push_back(fmt::format(
        "Nothing could be read from {}: cut short at the very start, or begun on a full disk.",
        count_text(run.unreadable_recordings, "recording")));
  } else if (run.processes.empty()) {
    notes.emplace_back(
        "No process was recorded. A statically linked or set-user-ID program cannot be traced.");
  }
}

std::string notice_text(format::NoticeKind kind, const std::string& who, const std::string& text) {
  switch (kind) {
    case format::NoticeKind::kUnknownPython:
      return fmt::format(
          "Stacks of {} have native frames only: it runs Python {}, and gpuwhy reads the frames of "
          "CPython 3.9 to 3.14.",
          who, text);
    case format::NoticeKind::kNoCudaCollector:
      return fmt::format(
          "The CUDA calls of {} were not traced: this gpuwhy was built with no CUDA toolkit, so "
          "its "
          "CUDA collector was left out. Build it where the toolkit's headers are installed.",
          who);
    case format::NoticeKind::kNoCupti:
      return fmt::format(
          "The CUDA calls of {} were not traced: CUPTI was not found. Install it with pip install "
          "{} or conda install cuda-cupti, and if it is still not found, set GPUWHY_CUPTI to the "
          "path of libcupti.so.{}.",
          who, text == "12" ? "nvidia-cuda-cupti-cu12" : "nvidia-cuda-cupti",
          text == "12" ? "12" : "13");
    case format::NoticeKind::kCuptiRefused:
      return fmt::format(
          "The CUDA calls of {} were not traced: CUPTI answered {}. {}", who, text,
          text.find("MULTIPLE_SUBSCRIBERS") != std::string::npos
              ? "Another profiler had it first, and lost nothing. Run without that one."
              : "Set GPUWHY_CUPTI to a libcupti.so that matches the driver.");
    case format::NoticeKind::kOtherInjection:
      return fmt::format(
          "No CUDA call of {} could be traced: CUDA_INJECTION64_PATH names {}, and the driver "
          "loads "
          "only one profiler. That one lost nothing. Run without it to trace CUDA.",
          who, text);
    case format::NoticeKind::kTimingTaken:
      return fmt::format(
          "A profiler inside {} asked for CUPTI's device times ({}), and has had them since; it "
          "lost "
          "nothing. gpuwhy still counted every call and allocation, but its device times are "
          "estimated from any work before that.",
          who, model::file_name_of(text));
    default: return fmt::format("The recording of {} holds a notice from a newer gpuwhy.", who);
  }
}

void note_notices(const model::Run& run, Notes& notes) {
  std::set<format::NoticeKind> kinds;
  for (const Process& process : run.processes) {
    for (const auto& notice : process.notices) kinds.insert(notice.first);
  }
  for (const format::NoticeKind kind : kinds) {
    note_processes(
        run, notes, [&](const Process& p) { return p.notices.contains(kind); },
        [&](const auto& who, const Process& p) {
          return notice_text(kind, who, p.notices.at(kind));
        });
  }
}

void note_symbols(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                  Notes& notes) {
  const auto missing = run.stacks.symbols().missing_modules();
  if (run.symbols_damaged) {
    notes.emplace_back("The result's saved symbols are damaged, so they were looked up afresh.");
  }
  if (run.symbols_unsaved) {
    notes.emplace_back(
        "Symbols could not be saved with the result, so it needs the program's files to name "
        "source lines.");
  }
  std::set<std::string> modules;
  for (const auto& finding : findings) {
    const model::Stack& stack = run.stacks[finding.stack];
    if (stack.site == nullptr || stack.site->owner == model::CodeOwner::kUser) continue;
    const auto own =
        std::find_if(stack.frames.rbegin(), stack.frames.rend(), [](const model::Frame* frame) {
          return !frame->module.empty() && !frame->is_script &&
                 !model::is_installed_module(frame->module) &&
                 !model::is_installed_program(frame->module);
        });
    if (own != stack.frames.rend()) modules.insert((*own)->module);
  }
  for (const std::string& module : modules) {
    const bool is_missing = std::count(missing.begin(), missing.end(), module) > 0;
    notes.push_back(
        is_missing
            ? fmt::format("{} is gone or has been rebuilt since the run, so its lines are unknown.",
                          module)
            : fmt::format(
                  "There is no source line for the code in {}. If it is yours, build it with -g, "
                  "which does not slow it down.",
                  model::file_name_of(module)));
  }
}

}  // namespace

std::vector<std::string> notes_on(const model::Run& run,
                                  const std::vector<diagnose::Finding>& findings) {
  Notes notes;
  note_recordings(run, notes);
  note_notices(run, notes);
  const auto any = [&](const auto& test) {
    return std::any_of(run.processes.begin(), run.processes.end(), test);
  };
  if (!run.processes.empty() &&
      !any([](const Process& p) { return !p.functions.empty() || p.cut; })) {
    notes.emplace_back("No OpenCL or CUDA call was seen, so only host memory was checked.");
  }
  if (any([](const Process& p) { return p.heap == format::HeapMode::kOff; })) {
    notes.emplace_back(
        "The heap was not recorded (--heap off), so leaks of host memory could not be found.");
  }
  note_symbols(run, findings, notes);
  return notes;
}

}  // namespace gpuwhy::report
