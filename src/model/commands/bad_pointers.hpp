// Finds the arguments of a launch that a kernel could not use as the pointers that it declares.
#pragma once

#include <unordered_map>

#include "model/memory/handles.hpp"

namespace gpuwhy::model {

// The types in a demangled name such as "void scale<float>(float*, int)". Empty if it has none.
std::vector<std::string> parameter_types_in(std::string_view kernel);

class BadPointers {
 public:
  explicit BadPointers(const Handles& handles) : handles_(handles) {}

  [[nodiscard]] std::vector<BadPointer> in(const format::StreamCommand& launch);

 private:
  struct Parameter {
    std::string type;
    uint32_t alignment;  // 0 unless it is a pointer
  };

  const Handles& handles_;
  std::unordered_map<NameId, std::vector<Parameter>> parameters_;
};

}  // namespace gpuwhy::model
