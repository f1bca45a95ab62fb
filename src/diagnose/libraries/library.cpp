#include "diagnose/libraries/library.hpp"

#include <algorithm>
#include <array>

#include "model/symbols/texts.hpp"

namespace gpuwhy::diagnose {
namespace {

constexpr std::array kLibraries = {
    &libraries::kPyTorch,    &libraries::kTransformers, &libraries::kTriton,
    &libraries::kJax,        &libraries::kCuPy,         &libraries::kPyOpenCl,
    &libraries::kNumPy,      &libraries::kOnnxRuntime,  &libraries::kMpi,
    &libraries::kNccl,       &libraries::kPython,       &libraries::kCompilers,
    &libraries::kTensorFlow, &libraries::kOneDnn,       &libraries::kMatplotlib,
    &libraries::kCuFft,      &libraries::kPandas,       &libraries::kThrust};

bool matches(const auto& known, const model::Frame& frame) {
  return frame.module.find(known.in_module) != std::string::npos &&
         frame.function.find(known.in_function) != std::string::npos;
}

// The outermost first.
auto inwards_from_site(const model::Stack& stack) {
  const auto frames = frames_within_site(stack);
  return std::vector(frames.rbegin(), frames.rend());
}

const KnownAssertion* assertion_by(std::string_view KnownAssertion::*part, std::string_view text) {
  for (const Library* library : kLibraries) {
    for (const KnownAssertion& known : library->assertions) {
      if (model::contains_any(text, {known.*part})) return &known;
    }
  }
  return nullptr;
}

template <class Known>
const Known* innermost_of(const model::Stack& stack, std::span<const Known> Library::*list) {
  for (const model::Frame* frame : frames_within_site(stack)) {
    for (const Library* library : kLibraries) {
      for (const Known& known : library->*list) {
        if (matches(known, *frame)) return &known;
      }
    }
  }
  return nullptr;
}

}  // namespace

std::optional<Meaning> meaning_of(const model::Stack& stack) {
  for (const model::Frame* frame : inwards_from_site(stack)) {
    for (const Library* library : kLibraries) {
      for (const FrameMeaning& known : library->meanings) {
        if (matches(known, *frame)) return Meaning{known.pursuit, library};
      }
    }
  }
  return std::nullopt;
}

bool is_tuning(const model::Stack& stack) {
  return std::ranges::any_of(kLibraries, [&](const Library* library) {
    return std::ranges::any_of(library->meanings, [&](const FrameMeaning& known) {
      return known.pursuit == Pursuit::kTuning &&
             std::ranges::any_of(stack.frames, [&](auto* frame) { return matches(known, *frame); });
    });
  });
}

const FrameAdvice* advice_for(Pursuit pursuit, const model::Stack& stack) {
  for (const model::Frame* frame : inwards_from_site(stack)) {
    for (const Library* library : kLibraries) {
      for (const FrameAdvice& advice : library->advice) {
        if (advice.where.pursuit == pursuit && matches(advice.where, *frame)) return &advice;
      }
    }
  }
  return nullptr;
}

const KnownLeak* known_leak_in(const model::Stack& stack) {
  return innermost_of(stack, &Library::leaks);
}

const KnownLeak* device_cache_in(const model::Stack& stack) {
  return innermost_of(stack, &Library::device_caches);
}

const KnownDebugMode* debug_mode_in(const model::Stack& stack) {
  for (const Library* library : kLibraries) {
    for (const KnownDebugMode& mode : library->debug_modes) {
      if (mode.is_check != nullptr && mode.is_check(stack)) return &mode;
    }
  }
  return innermost_of(stack, &Library::debug_modes);
}

const KnownError* known_error_in(std::string_view message, const model::Stack& stack) {
  for (const Library* library : kLibraries) {
    for (const KnownError& known : library->errors) {
      const auto is_in_file = [&](const model::Frame* frame) {
        return model::contains_any(frame->file, {known.in_file});
      };
      if (model::contains_any(message, {known.in_message}) &&
          std::ranges::any_of(stack.frames, is_in_file))
        return &known;
    }
  }
  return nullptr;
}

const KnownAssertion* known_assertion_in(std::string_view text) {
  return assertion_by(&KnownAssertion::in_text, text);
}

const KnownAssertion* assertion_of(std::string_view kernel) {
  return assertion_by(&KnownAssertion::in_kernel, kernel);
}

const Library* compiler_in(const model::Stack& stack) {
  const std::optional<Meaning> meaning = meaning_of(stack);
  return meaning && meaning->pursuit == Pursuit::kCompiling ? meaning->library : nullptr;
}

const model::Frame* callee_of(const model::Stack& stack) {
  if (stack.site == nullptr || !stack.site->is_script) return nullptr;
  const auto callee =
      std::find_if(std::make_reverse_iterator(std::ranges::find(stack.frames, stack.site)),
                   stack.frames.rend(), [](auto* frame) { return !frame->in_interpreter; });
  return callee != stack.frames.rend() && !(*callee)->function.empty() ? *callee : nullptr;
}

const FrameAdvice* written_wait(const model::Stack& stack) {
  const FrameAdvice* advice = advice_for(Pursuit::kDeviceWait, stack);
  const model::Frame* callee = callee_of(stack);
  const bool is_called_here =
      advice != nullptr && callee != nullptr &&
      (!callee->is_script || callee->module.find(advice->where.in_module) != std::string::npos);
  return is_called_here ? advice : nullptr;
}

const Library* library_in_package(std::string_view package) {
  if (package == "jaxlib") return &libraries::kJax;
  if (package == "cupyx" || package == "cupy_backends") return &libraries::kCuPy;
  const auto* found = std::ranges::find_if(
      kLibraries, [&](const Library* each) { return each->package == package; });
  return found != kLibraries.end() && !package.empty() ? *found : nullptr;
}

std::string package_of(const model::Frame& frame) {
  constexpr std::string_view kPackages = "-packages/";
  const size_t at = frame.module.rfind(kPackages);
  const std::string rest = at != std::string::npos ? frame.module.substr(at + kPackages.size())
                                                   : model::file_name_of(frame.module);
  return rest.substr(0, rest.find('/'));
}

}  // namespace gpuwhy::diagnose
