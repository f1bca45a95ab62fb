// The GPU APIs, and what gpuwhy can see of each. diagnose/apis has their words.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "format/vocabulary.hpp"

namespace gpuwhy::model {

struct ApiTraits {
  std::string_view name;  // as its collector records it
  // How the functions begin that only list its devices.
  std::array<std::string_view, 2> listing_functions;
  // The handles that only a command can use, so that every use is seen.
  std::array<format::ObjectKind, 2> visibly_used;
  bool has_opaque_buffers = false;  // the host cannot reach one without a command
  bool shows_reach = false;         // how far into a block a command goes
  bool shows_latency = true;        // from an enqueue to the start
  bool has_counters = false;
  bool has_vector_engines = false;  // whose counters are shown as Intel's tools show them
  bool can_be_throttled = false;
  bool has_target_regions = false;
};

inline constexpr std::array kApis = [] {
  using enum format::ObjectKind;
  return std::array{
      ApiTraits{},
      ApiTraits{.name = "opencl",
                .listing_functions = {"clGetPlatform", "clGetDevice"},
                .visibly_used = {kQueue, kKernel},
                .has_opaque_buffers = true,
                .can_be_throttled = true},
      ApiTraits{.name = "cuda", .shows_reach = true, .has_counters = true},
      ApiTraits{.name = "level-zero",
                .listing_functions = {"zeDriverGet", "zeDeviceGet"},
                .visibly_used = {kKernel},
                .has_counters = true,
                .has_vector_engines = true},
      ApiTraits{.name = "openmp", .shows_latency = false, .has_target_regions = true},
  };
}();

// One of those. A name that is not among them gives the first.
class Api {
 public:
  constexpr Api() = default;
  constexpr explicit Api(std::string_view name) {
    for (size_t row = 0; row < kApis.size(); ++row) {
      if (kApis[row].name == name) row_ = static_cast<uint8_t>(row);
    }
  }
  constexpr const ApiTraits* operator->() const { return &kApis[row_]; }

 private:
  uint8_t row_ = 0;
};

}  // namespace gpuwhy::model
