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

std::vector<model::UntracedProgram> untraced_programs(const model::Run& run);
// A static program cannot load a GPU's driver, and the system's privileged helpers do not.
bool may_hide_gpu_work(const model::UntracedProgram& program);

}  // namespace gpuwhy::diagnose
