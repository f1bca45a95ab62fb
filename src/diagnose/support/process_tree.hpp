// Who started whom, and how near each came to a GPU.
#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

std::vector<TreeRow> process_tree(const model::Run& run);

// The GPU APIs whose libraries it loaded.
std::vector<std::string> runtimes_of(const model::Process& process);
// Such as "statically linked".
const char* obstacle_text(format::Obstacle obstacle);

}  // namespace gpuwhy::diagnose
