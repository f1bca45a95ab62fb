// The executable and the libraries of a running process, which its threads may load and unload.
#pragma once

#include <cstdint>
#include <span>

#include "collect/core/object_at.hpp"

namespace gpuwhy::collect::attach {

// It changes when one is loaded or unloaded. It takes no lock.
uint64_t fingerprint_of_modules();
// Each has been loaded in full, and stays so during the visit. The collector is not among them.
void for_each_settled_module(void (*visit)(const LoadedObject& module));
// Those pages of its variables that are in memory.
void for_each_variable_page(const LoadedObject& module, void (*visit)(std::span<uint64_t> words));
// The word may be among those that the dynamic linker has made read-only.
void store_in(const LoadedObject& module, uint64_t& word, uint64_t value);

}  // namespace gpuwhy::collect::attach
