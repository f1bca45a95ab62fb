#include "diagnose/support/notices.hpp"

#include <fmt/format.h>

#include "model/symbols/frame.hpp"

namespace gpuwhy::diagnose {

using format::NoticeKind;

NoticeText explain_notice(NoticeKind kind, const std::string& who, const std::string& text) {
  const auto untraced = [&](const std::string& reason) {
    return fmt::format("The CUDA calls of {} were not traced: {}", who, reason);
  };
  switch (kind) {
    case NoticeKind::kUnknownPython:
      return {fmt::format(
          "Stacks of {} have native frames only: it runs Python {}, and gpuwhy reads the frames of "
          "CPython 3.9 to 3.14.",
          who, text)};
    case NoticeKind::kNoCudaCollector:
      return {
          untraced(
              "this gpuwhy was built with no CUDA toolkit, so its CUDA collector was left out."),
          "Build it where the toolkit's headers are installed."};
    case NoticeKind::kNoCupti:
      return {untraced("CUPTI was not found."),
              fmt::format("Install it with pip install {} or conda install cuda-cupti, and if it "
                          "is still not found, "
                          "set GPUWHY_CUPTI to the path of libcupti.so.{}.",
                          text == "12" ? "nvidia-cuda-cupti-cu12" : "nvidia-cuda-cupti",
                          text == "12" ? "12" : "13")};
    case NoticeKind::kCuptiRefused:
      if (text.find("MULTIPLE_SUBSCRIBERS") != std::string::npos) {
        return {untraced(fmt::format(
                    "CUPTI answered {}. Another profiler had it first, and lost nothing.", text)),
                "Run without that one."};
      }
      return {untraced(fmt::format("CUPTI answered {}.", text)),
              "Set GPUWHY_CUPTI to a libcupti.so that matches the driver."};
    case NoticeKind::kOtherInjection:
      return {fmt::format("No CUDA call of {} could be traced: CUDA_INJECTION64_PATH names {}, and "
                          "the driver loads "
                          "only one profiler. That one lost nothing.",
                          who, text),
              "Run without it to trace CUDA."};
    case NoticeKind::kTimingTaken:
      return {fmt::format(
          "A profiler inside {} asked for CUPTI's device times ({}), and has had them since; it "
          "lost "
          "nothing. gpuwhy still counted every call and allocation, but its device times are "
          "estimated from any work before that.",
          who, model::file_name_of(text))};
    case NoticeKind::kNoTracingLayer:
      return {
          fmt::format(
              "The Level Zero calls of {} were not traced: the tracing layer of {} did not start.",
              who, text),
          "Install libze_tracing_layer.so.1 beside the loader, and leave ZE_ENABLE_TRACING_LAYER=1 "
          "set."};
    default: return {fmt::format("The recording of {} holds a notice from a newer gpuwhy.", who)};
  }
}

}  // namespace gpuwhy::diagnose
