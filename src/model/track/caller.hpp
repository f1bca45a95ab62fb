#pragma once

#include "model/process.hpp"

namespace gpuwhy::model {

// The ranges that are open around a call.
enum class ContextId : uint32_t { kNoRange, kOutOfView };

// The API call that a record is an effect of.
struct Caller {
  uint32_t thread;
  StackId stack;
  const ApiFunction& function;
  uint64_t time_ns;  // of its return
  uint64_t call_ns;
  ContextId context{};

  [[nodiscard]] uint64_t start_ns() const { return time_ns - std::min(time_ns, call_ns); }
  [[nodiscard]] bool is_shown() const { return context != ContextId::kOutOfView; }
};

}  // namespace gpuwhy::model
