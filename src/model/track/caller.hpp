#pragma once

#include "model/process.hpp"

namespace gpuwhy::model {

// The API call that a record is an effect of.
struct Caller {
  uint32_t thread;
  StackId stack;
  const ApiFunction& function;
  uint64_t time_ns;  // of its return
  uint64_t call_ns;
};

}  // namespace gpuwhy::model
