// A program that generates code may build one source again and again, and rewrite a file that it
// includes. Those builds are no repeats.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpuwhy::collect::opencl {

// A hash of the source and of the files that it includes, as they are now in the current folder or
// in one that the options name. 0 if there is no telling which files those are.
uint64_t hash_with_includes(std::string_view source, std::string_view options, uint64_t seed);

}  // namespace gpuwhy::collect::opencl
