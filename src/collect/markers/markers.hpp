// What ITT and NVTX share: the names that they hand the program, and the writing of a marker.
#pragma once

#include <cstdint>
#include <string_view>

#include "collect/core/recorder.hpp"

namespace gpuwhy::collect::markers {

using format::Marker;

// The program holds a pointer to one of its parts for as long as it likes, so it is never freed.
struct Name {
  // These are laid out as ITT's own, whose macros read and write them.
  struct Domain {
    int enabled;
    const char* text;
    std::array<void*, 4> reserved;
  } domain;
  struct String {
    const char* text;
    std::array<void*, 4> reserved;
  } string;
  Name* next;
};

// The same text gives the same Name. Null if memory has run out.
Name* intern(std::string_view text);
void unlock_after_fork();

inline std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

inline void mark(Marker::Kind kind, std::string_view domain, std::string_view name = "",
                 uint64_t id = 0) {
  record_now(Marker{kind, id, domain, name});
}

}  // namespace gpuwhy::collect::markers
