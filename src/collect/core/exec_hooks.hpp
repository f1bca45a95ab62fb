// Follows children that are started with an environment of their own, as by `env -i` or Python's
// subprocess.run(env=...), by putting the collector's variables back.
#pragma once

#include <sys/types.h>

namespace gpuwhy::collect {

// Notes the variables to pass on. Until then the hooks change nothing.
void start_following_children();

// Starts gpuwhy itself, untraced, with `output` as its stdout. Gives 0 or an errno.
int spawn_gpuwhy(pid_t& child, char* const* arguments, int output);

}  // namespace gpuwhy::collect
