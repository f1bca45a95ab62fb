#pragma once

#include "format/records.hpp"

namespace gpuwhy::collect::cuda {

// Fills in the error's name and what it means, for a status of the runtime or of the driver.
void classify_error(int status, bool is_runtime, format::Role role, format::Failure& failure);

}  // namespace gpuwhy::collect::cuda
