// Asks this machine what it has. Drivers can crash or hang, so each is loaded in a child process.
#pragma once

#include <string>
#include <vector>

#include "model/machine.hpp"

namespace gpuwhy::launch {

std::string host_name();

model::Machine probe_machine();
model::Software probe_software();

// Where the dynamic linker would find that library for a file with these run paths; else empty.
std::string find_library(const std::string& name, const std::vector<std::string>& run_paths = {});

}  // namespace gpuwhy::launch
