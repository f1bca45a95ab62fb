// Records the exception that ends a Python script, if it concerns a GPU.
#pragma once

namespace gpuwhy::collect {

// Call this when `name` is looked up in the library with that handle. Once Python imports a GPU
// framework, it adds a function to those that Python calls at exit.
void watch_script_error(const void* library, const char* name);

}  // namespace gpuwhy::collect
