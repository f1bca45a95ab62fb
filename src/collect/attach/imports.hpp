// Puts the collector's hooks in the place of the functions that a module imports, and takes them
// out.
#pragma once

#include "collect/core/object_at.hpp"

namespace gpuwhy::collect::attach {

// Call it before the others, and again when modules have been loaded.
void find_real_functions();
void hook_imports(const LoadedObject& module);
void restore_imports(const LoadedObject& module);

}  // namespace gpuwhy::collect::attach
