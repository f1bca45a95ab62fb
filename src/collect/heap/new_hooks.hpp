#pragma once

namespace gpuwhy::collect::heap {

// Call it once. Unless `watches`, the collector takes its operators out of the program's sight.
void start_operators(bool watches);
void forget_unloaded_operators();

}  // namespace gpuwhy::collect::heap
