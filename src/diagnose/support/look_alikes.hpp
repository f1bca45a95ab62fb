// What rises as a leak does, and is told from one by when it rises and by what follows.
#pragma once

#include "diagnose/support/rise.hpp"

namespace gpuwhy::diagnose {

// Loading, a warm-up, a pool, the gathering of results, or the last tooth of a saw.
bool is_look_alike(const Rise& rise);

}  // namespace gpuwhy::diagnose
