#pragma once

namespace gpuwhy::collect {

// The regions that were open stay so: a worker that is forked inside one is a part of it.
void unlock_regions_after_fork();

}  // namespace gpuwhy::collect
