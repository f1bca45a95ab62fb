// PyTorch operations whose results are far larger than a program needs: the scores of attention,
// and broadcasts.
#pragma once

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

// For a failed allocation: leads the fix with a way to do without such a result, if they take much
// of the memory.
void blame_large_results(const model::Failure& failure, const model::StackTable& stacks,
                         Finding& finding);

}  // namespace gpuwhy::diagnose
