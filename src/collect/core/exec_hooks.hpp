// Follows children that are started with an environment of their own, as by `env -i` or Python's
// subprocess.run(env=...), by putting the collector's variables back.
#pragma once

namespace gpuwhy::collect {

// Notes the variables to pass on. Until then the hooks change nothing.
void start_following_children();

}  // namespace gpuwhy::collect
