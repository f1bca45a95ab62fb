#include "diagnose/usage/kernel_crash.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <span>

#include "diagnose/libraries/library.hpp"
#include "diagnose/support/units.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

using model::BadPointer;
using model::contains_any;
using model::Failure;
using model::Suspect;

constexpr size_t kMostSuspectsListed = 6;

// The "scale" of "void ns::scale<float>(float*)".
std::string_view bare_name_of(std::string_view kernel) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  size_t end = 0;
  while ((end = kernel.find_first_of("<(", end)) != std::string_view::npos &&
         kernel.substr(end).starts_with(kAnonymous))
    end += kAnonymous.size();
  kernel = kernel.substr(0, end);
  return kernel.substr(kernel.find_last_of(": ") + 1);
}

// A library's kernel may have a signature of many lines.
std::string short_name_of(const Suspect& suspect) {
  constexpr size_t kLongest = 100;
  return std::string(suspect.kernel.size() > kLongest ? bare_name_of(suspect.kernel)
                                                      : suspect.kernel);
}

void move_to(const Suspect& culprit, const Failure& failure, Finding& finding) {
  finding.title = fmt::format("A kernel crashed: {}", failure.error);
  finding.mentions.push_back(
      {failure.function + " first returned the error", failure.stack, ", at"});
  finding.stack = culprit.stack;
  finding.evidence.emplace_back(fact::kernel, culprit.kernel);
}

void list_suspects(std::span<const Suspect> suspects, const Failure& failure, Finding& finding) {
  if (suspects.size() == 1) {
    move_to(suspects.front(), failure, finding);
    finding.detail = fmt::format(
        "The kernel was {}: the launches from every other line had finished. The context can do no "
        "more work.",
        short_name_of(suspects.front()));
  } else if (!suspects.empty() && suspects.size() <= kMostSuspectsListed) {
    finding.detail +=
        " This call only reported the crash. One of the kernels below caused it: they are those "
        "not known to have finished.";
    for (const Suspect& suspect : suspects)
      finding.mentions.push_back({short_name_of(suspect), suspect.stack, ", launched at"});
  }
}

void describe_pointer(const BadPointer& pointer, Finding& finding) {
  finding.detail += fmt::format(" Its argument {}, a {}, ", pointer.parameter + 1, pointer.type);
  if (pointer.kind == BadPointer::kNull) {
    finding.detail += "is null.";
    finding.fix =
        "Allocate that array before the launch, and pass the pointer that the allocation set. A "
        "function that allocates must take the pointer by reference, or return it.";
  } else if (pointer.kind == BadPointer::kStray) {
    finding.detail += "points to no memory that CUDA had allocated and not yet freed.";
    finding.fix =
        "A kernel cannot use the address of a host variable, or memory from malloc, new or "
        "std::vector. Allocate it with cudaMalloc or cudaMallocManaged, copy the data there, and "
        "pass that pointer. If you do, check that it is not freed before this launch.";
  } else {
    finding.detail += fmt::format(
        "is {} bytes into its block, and that type needs an address that is a multiple of {}.",
        count_text(pointer.offset), pointer.alignment);
    finding.fix = fmt::format(
        "Round that offset up to a multiple of {} bytes, or give the array a block of its own.",
        pointer.alignment);
    finding.mentions.push_back({"the block", pointer.block});
  }
  finding.evidence.emplace_back(fact::reason, pointer.kind == BadPointer::kNull    ? "null-pointer"
                                              : pointer.kind == BadPointer::kStray ? "stray-pointer"
                                                                                   : "misaligned");
}

// The first kernel to use such a pointer would have crashed first.
bool blame_pointer(const Failure& failure, Finding& finding) {
  const bool is_misaligned = contains_any(failure.error, {"Misaligned", "MISALIGNED"});
  if (!is_misaligned && !contains_any(failure.error, {"IllegalAddress", "ILLEGAL_ADDRESS"}))
    return false;
  // Null is a usual way to leave an argument out, so it is the weakest evidence.
  for (const auto kind : {BadPointer::kMisaligned, BadPointer::kStray, BadPointer::kNull}) {
    if (is_misaligned != (kind == BadPointer::kMisaligned)) continue;
    for (const Suspect& suspect : failure.suspects) {
      const auto pointer = std::ranges::find(suspect.bad_pointers, kind, &BadPointer::kind);
      if (pointer == suspect.bad_pointers.end()) continue;
      move_to(suspect, failure, finding);
      finding.detail =
          failure.suspects.size() == 1
              ? fmt::format("The kernel was {}.", short_name_of(suspect))
              : fmt::format("Of {} not known to have finished, it was probably {}.",
                            count_text(failure.suspects.size(), "kernel"), short_name_of(suspect));
      describe_pointer(*pointer, finding);
      if (kind != BadPointer::kMisaligned) {
        finding.fix +=
            " If that argument is as you meant it, run the program under compute-sanitizer, which "
            "names the kernel and its line.";
      }
      return true;
    }
  }
  return false;
}

// The driver prints "file:line: function: block: [0,0,0], thread: [0,0,0] Assertion `x` failed."
std::string assertion_sentence(std::string_view text) {
  const size_t line_end = text.find(": ");
  const size_t start = text.find('`');
  const size_t end = text.rfind('`');
  if (line_end > start || start >= end) return "";
  return fmt::format("The assertion at {} failed: {}.",
                     model::file_name_of(std::string(text.substr(0, line_end))),
                     text.substr(start + 1, end - start - 1));
}

// For a result that lacks the driver's text.
bool list_kernels_that_assert(const Failure& failure, Finding& finding) {
  std::vector<Suspect> suspects = failure.suspects;
  std::erase_if(suspects, [](const Suspect& each) { return assertion_of(each.kernel) == nullptr; });
  if (suspects.empty() || suspects.size() > kMostSuspectsListed) return false;
  finding.detail +=
      " Of the kernels not known to have finished, those below check their data. The driver's own "
      "message names the one that failed.";
  finding.fix.clear();
  for (const Suspect& suspect : suspects) {
    const std::string_view fix = assertion_of(suspect.kernel)->fix;
    finding.mentions.push_back({short_name_of(suspect), suspect.stack, ", launched at"});
    if (!contains_any(finding.fix, {fix}))
      finding.fix += fmt::format("{}{}", finding.fix.empty() ? "" : " ", fix);
  }
  return true;
}

bool blame_assertion(const model::Process& process, const Failure& failure, Finding& finding) {
  const std::string& text = process.device_assertion;
  const std::string sentence = assertion_sentence(text);
  if (!contains_any(failure.error, {"Assert", "ASSERT"})) return false;
  if (sentence.empty()) return list_kernels_that_assert(failure, finding);
  const KnownAssertion* known = known_assertion_in(text);
  std::vector<Suspect> matching;
  std::ranges::copy_if(failure.suspects, std::back_inserter(matching), [&](const Suspect& each) {
    const std::string_view name = bare_name_of(each.kernel);
    return contains_any(
        text, {fmt::format(" {}(", name), fmt::format(":{}(", name), fmt::format(" {}:", name)});
  });
  // The text may name a function that the kernel calls.
  if (matching.empty() && known != nullptr) {
    std::ranges::copy_if(failure.suspects, std::back_inserter(matching), [&](const Suspect& each) {
      return contains_any(each.kernel, {known->in_kernel});
    });
  }
  if (matching.size() == 1) {
    move_to(matching.front(), failure, finding);
    finding.detail = fmt::format("The kernel was {}.", short_name_of(matching.front()));
  } else {
    list_suspects(matching.empty() ? failure.suspects : matching, failure, finding);
  }
  finding.title = known != nullptr ? std::string(known->title) : "An assertion failed in a kernel";
  finding.detail += " " + sentence;
  finding.fix = known != nullptr ? known->fix : "Check the values that the assertion tests.";
  finding.evidence.emplace_back(fact::reason, "assertion");
  return true;
}

}  // namespace

// PoCL compiles each kernel into FOLDER/NAME/SIZES/NAME.so, and may have deleted that by now.
std::string crashed_kernel_of(const model::Process& process, const model::StackTable& stacks) {
  if (!process.host_fault) return "";
  const auto& frames = stacks[process.host_fault->stack].frames;
  const auto caller = std::ranges::find_if(
      frames, [](auto* frame) { return contains_any(frame->module, {"/libpocl"}); });
  if (caller == frames.begin() || caller == frames.end()) return "";
  const std::filesystem::path library = caller[-1]->module;
  return library.parent_path().parent_path().filename() == library.stem() ? library.stem() : "";
}

void explain_kernel_crash(const model::Process& process, const Failure& failure, Finding& finding) {
  // After attaching, a pointer may be to memory whose allocation was not recorded.
  if (!blame_assertion(process, failure, finding) &&
      (process.was_attached() || !blame_pointer(failure, finding)))
    list_suspects(failure.suspects, failure, finding);
}

}  // namespace gpuwhy::diagnose
