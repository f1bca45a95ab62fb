// Finds the device code that compilers embed. These functions are safe on arbitrary input.
#pragma once

#include <set>
#include <string_view>

#include "model/binary/binary.hpp"

namespace gpuwhy::model {

using Images = std::set<DeviceImage>;

// Each returns false if the section is damaged. Images that precede the damage are still added.
bool add_fat_binaries(std::string_view section, Images& images);
bool add_offload_binaries(std::string_view section, Images& images);

// The names of the source files in that section which nvcc compiled with -G.
std::vector<std::string> debug_sources_in(std::string_view section);

// GCC, and Clang before 15, store their images in the read-only data, with no table that lists
// them.
void add_gcc_ptx(std::string_view constants, Images& images);
void add_embedded_elf(std::string_view constants, ImageKind kind, Images& images);

}  // namespace gpuwhy::model
