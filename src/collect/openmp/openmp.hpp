// What the rest of the collector sees of OpenMP.
#pragma once

namespace gpuwhy::collect::openmp {

// The function of a libgomp plugin that the collector stands in for.
bool is_plugin_entry(const char* name);
void* find_plugin_entry(void* library, const char* name);

void forget_unloaded_clients();
// A forked child's recording has none of its parent's definitions.
void forget_definitions_after_fork();

}  // namespace gpuwhy::collect::openmp
