// Finds offload directives in source text. A compiler ignores them unless it is given a flag, and
// then leaves no trace of them in the program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy::model {

struct Directive {
  uint32_t line = 0;
  bool is_openacc = false;
  std::string condition;  // the innermost #if line that may have left it out, if any
};

// The first OpenMP target or OpenACC compute directive in a C, C++ or Fortran file. Skips comments,
// and prefers a directive that no #if may have left out for a reason other than that flag.
std::optional<Directive> first_offload_directive(const std::vector<std::string>& lines);

}  // namespace gpuwhy::model
