#pragma once

namespace gpuwhy::collect {

// Takes what system or pclose gave, and gives it back. Those wait past the hooks.
int note_shell_status(int status);

}  // namespace gpuwhy::collect
