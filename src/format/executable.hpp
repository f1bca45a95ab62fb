// Whether a program will load the collector. As in system.hpp, nothing here allocates or locks.
#pragma once

#include <span>

#include "format/vocabulary.hpp"

namespace gpuwhy::format {

// kNone also for a file that cannot be read, or is not ELF.
Obstacle obstacle_in(const char* path);

// The file that execvp would run, or null. It may point into `buffer`.
const char* find_program(const char* name, std::span<char> buffer);

}  // namespace gpuwhy::format
