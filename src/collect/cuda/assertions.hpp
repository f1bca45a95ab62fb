// The driver tells which assertion failed in a kernel only by printing it.
#pragma once

namespace gpuwhy::collect::cuda {

// Hooks the functions through which the driver prints. Takes the loader's lock.
void watch_assertions();

}  // namespace gpuwhy::collect::cuda
