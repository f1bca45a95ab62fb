// Finds the device code that compilers embed. Any bytes are safe to give to these.
#pragma once

#include <set>
#include <string_view>

#include "model/binary/binary.hpp"

namespace gpuwhy::model {

using Images = std::set<DeviceImage>;

// Each returns false if the section is damaged, having added what precedes the damage.
bool add_fat_binaries(std::string_view section, Images& images);
bool add_offload_binaries(std::string_view section, Images& images);

// GCC, and Clang before 15, keep their images among the constants, with no table of them.
void add_gcc_ptx(std::string_view constants, Images& images);
void add_embedded_elf(std::string_view constants, ImageKind kind, Images& images);

}  // namespace gpuwhy::model
