// What gpuwhy knows of the libraries that programs use: what their frames mean, and what to advise.
// Each has a file here. A version whose frames are not recognised gets the general findings.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "diagnose/host/pursuit.hpp"
#include "model/symbols/stack_table.hpp"

namespace gpuwhy::diagnose {

// A frame means that pursuit if its module's path and its function's name contain these. A script's
// module is its file.
struct FrameMeaning {
  Pursuit pursuit;
  std::string_view in_module;
  std::string_view in_function;
};

// What to say of that pursuit where such a frame is on the stack.
struct FrameAdvice {
  FrameMeaning where;
  std::string_view what;  // of a wait: what the script does, as the subject of a sentence
  std::string_view fix;
};

struct SlowStep;
// Advice that is fitted to a step's figures. Empty if they do not decide.
using Fitting = std::string (*)(const SlowStep&, const model::StackTable&);

struct Library {
  std::string_view name;
  std::string_view package;  // its folder under site-packages
  std::span<const FrameMeaning> meanings;
  std::span<const FrameAdvice> advice;
  bool runs_eagerly = false;  // it has no compiler that could join a routine's operations
  Fitting fit_dispatch = nullptr;
  Fitting fit_input = nullptr;
  std::string_view on_dispatch;
  std::string_view on_input;
  std::string_view on_output;
  std::string_view on_compiling;
  std::string_view on_tuning;
  std::string_view on_precision;
  std::string_view trial_of_precision;  // a variable with its value
  std::string_view on_large_array;
  std::string_view on_full_pool;
  std::string_view on_cpu_build;
  std::string_view on_work_left_on_cpu;
};

namespace libraries {
extern const Library kCompilers, kCuPy, kJax, kMpi, kNccl, kNumPy, kOnnxRuntime, kPyOpenCl, kPython,
    kPyTorch, kTensorFlow, kTransformers, kTriton;
}

inline std::span<const model::Frame* const> frames_within_site(const model::Stack& stack) {
  return {stack.frames.begin(),
          std::ranges::find(stack.frames, model::CodeOwner::kUser, &model::Frame::owner)};
}

struct Meaning {
  Pursuit pursuit;
  const Library* library;
};
// Of the outermost frame within the site's call that has one.
std::optional<Meaning> meaning_of(const model::Stack& stack);
// Likewise, or null.
const FrameAdvice* advice_for(Pursuit pursuit, const model::Stack& stack);
// The library's function that a script's line has called, or null.
const model::Frame* callee_of(const model::Stack& stack);
// What a script's own line does that waits, if its library is known. Null if the wait is deeper in
// a library's code, where the user cannot change it.
const FrameAdvice* written_wait(const model::Stack& stack);
// Such as "aten::addmm" or "AddmmBackward0", and "Linear". Each is empty if the stack has none.
std::string operator_in(const model::Stack& stack);
std::string module_in(const model::Stack& stack);
// Such a kernel runs for as long as it waits for the other ranks.
bool is_collective(std::string_view kernel);
// Empty unless it allocates SYCL's unified memory.
std::string_view advice_on_sycl_leak(const model::Stack& stack);
// Null if it is not known.
const Library* library_in_package(std::string_view package);
// The folder under site-packages, or else the file's name.
std::string package_of(const model::Frame& frame);

}  // namespace gpuwhy::diagnose
