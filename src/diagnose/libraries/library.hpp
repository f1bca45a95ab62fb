// What gpuwhy knows of the libraries that programs use: what their frames mean, and what to advise.
// Each has a file here. A version whose frames are not recognised gets the general findings.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "diagnose/host/pursuit.hpp"
#include "format/known_errors.hpp"
#include "model/symbols/stack_table.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {

// A frame indicates `pursuit` if its module's path contains `in_module` and its function's name
// contains `in_function`. A script's module is its file.
struct FrameMeaning {
  Pursuit pursuit;
  std::string_view in_module;
  std::string_view in_function;
};

// The advice for `where.pursuit` when a frame that matches `where` is on the stack.
struct FrameAdvice {
  FrameMeaning where;
  std::string_view what;  // for a wait: what the script does, as the subject of a sentence
  std::string_view fix;
};

// What keeps host memory that is allocated under a matching frame, and how to stop it.
struct KnownLeak {
  std::string_view in_module;
  std::string_view in_function;
  std::string_view fix;
  bool is_limited_cache = false;
};

// An exception whose message contains `in_message`, with a frame whose file contains `in_file`.
struct KnownError {
  format::ErrorPhrase in_message;
  std::string_view in_file;
  std::string_view cause;
  std::string_view title;
  std::string_view detail;
  std::string_view fix;
  bool mixes_devices = false;
};

// An assertion whose text contains `in_text`, in a kernel whose name contains `in_kernel`.
struct KnownAssertion {
  std::string_view in_text;
  std::string_view in_kernel;
  std::string_view title;
  std::string_view fix;
};

// A switch for debugging, which is on if a sampled frame matches.
struct KnownDebugMode {
  std::string_view in_module;
  std::string_view in_function;
  std::string_view cause;
  std::string_view name;
  std::string_view effect;
  std::string_view fix;
  std::string_view setting;  // a word in the script's line that turns it on
  // Whether the stack is in one of the mode's checks that have no frame of their own. May be null.
  bool (*is_check)(const model::Stack&) = nullptr;
};

enum class KernelRole : uint8_t { kOther, kElementwise, kCopy };

struct SlowStep;
// Returns advice tailored to a step's figures, or an empty string if they are inconclusive.
using Fitting = std::string (*)(const SlowStep&, const model::StackTable&);

struct Library {
  std::string_view name;
  std::string_view package;  // its folder under site-packages
  std::span<const FrameMeaning> meanings;
  std::span<const FrameAdvice> advice;
  std::span<const KnownLeak> leaks;
  std::span<const KnownLeak> device_caches;
  std::span<const KnownError> errors;
  std::span<const KnownAssertion> assertions;
  std::span<const KnownDebugMode> debug_modes;
  bool runs_eagerly = false;  // it has no compiler that could join a routine's operations
  Fitting fit_dispatch = nullptr;
  Fitting fit_input = nullptr;
  KernelRole (*role_of_kernel)(std::string_view name, const model::Stack& launch) = nullptr;
  std::string_view on_unfused;
  std::string_view on_copies;
  std::string_view on_dispatch;
  std::string_view on_input;
  std::string_view on_compiling;
  std::string_view on_tuning;
  std::string_view on_precision;
  std::string_view trial_of_precision;  // an environment variable with its value
  std::string_view on_large_array;
  std::string_view on_full_pool;
  std::string_view on_device_pointer;
  std::string_view on_cpu_build;
  std::string_view on_work_left_on_cpu;
};

namespace libraries {
extern const Library kCompilers, kCuFft, kCuPy, kJax, kMatplotlib, kMpi, kNccl, kNumPy, kOneDnn,
    kOnnxRuntime, kPandas, kPyOpenCl, kPython, kPyTorch, kTensorFlow, kThrust, kTransformers,
    kTriton;
}

inline std::span<const model::Frame* const> frames_within_site(const model::Stack& stack) {
  return {stack.frames.begin(),
          std::ranges::find(stack.frames, model::CodeOwner::kUser, &model::Frame::owner)};
}

inline bool has_file(const model::Stack& stack, model::Texts files) {
  return std::ranges::any_of(stack.frames,
                             [&](auto* frame) { return model::contains_any(frame->file, files); });
}

struct Meaning {
  Pursuit pursuit;
  const Library* library;
};
// The meaning of the outermost recognised frame among those that the site has called.
std::optional<Meaning> meaning_of(const model::Stack& stack);
// The advice for the outermost matching frame among those that the site has called, or null.
const FrameAdvice* advice_for(Pursuit pursuit, const model::Stack& stack);
// What is known about host memory that is allocated with this stack, or null.
const KnownLeak* known_leak_in(const model::Stack& stack);
// The same, for device memory that a library keeps for later calls.
const KnownLeak* device_cache_in(const model::Stack& stack);
// The debugging mode in which the time of this stack is spent, or null.
const KnownDebugMode* debug_mode_in(const model::Stack& stack);
// These two return null unless the text is known.
const KnownError* known_error_in(std::string_view message, const model::Stack& stack);
const KnownAssertion* known_assertion_in(std::string_view text);
// The first assertion that the kernel is known to have, or null.
const KnownAssertion* assertion_of(std::string_view kernel);
// Whether a library is timing kernels there to choose among them, on whatever thread.
bool is_tuning(const model::Stack& stack);
// The library that is compiling code for the site, or null.
const Library* compiler_in(const model::Stack& stack);
// The library's function that a script's line has called, or null.
const model::Frame* callee_of(const model::Stack& stack);
// The advice for a wait that a script's own line causes in a known library. Null if the wait is
// deeper in the library's code, where the user cannot change it.
const FrameAdvice* written_wait(const model::Stack& stack);
// The PyTorch operator on the stack, such as "aten::addmm" or "AddmmBackward0", and the module,
// such as "Linear". Each is empty if the stack has none.
std::string operator_in(const model::Stack& stack);
std::string module_in(const model::Stack& stack);
// A collective's kernel keeps running while it waits for the other ranks.
bool is_collective(std::string_view kernel);
// Empty unless the stack allocates SYCL's unified memory.
std::string_view advice_on_sycl_leak(const model::Stack& stack);
// Null if it is not known.
const Library* library_in_package(std::string_view package);
// The folder under site-packages, or else the file's name.
std::string package_of(const model::Frame& frame);

// The innermost package on the stack that has that member, or null.
const Library* library_with(auto Library::*member, const model::Stack& stack) {
  for (const model::Frame* frame : stack.frames) {
    const Library* library = library_in_package(package_of(*frame));
    if (library != nullptr && library->*member != Library().*member) return library;
  }
  return nullptr;
}

}  // namespace gpuwhy::diagnose
