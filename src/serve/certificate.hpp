#pragma once

#include <filesystem>
#include <string>

#include "serve/options.hpp"

namespace gpuwhy::serve {

struct Certificate {
  std::filesystem::path chain;
  std::filesystem::path key;
  std::string fingerprint;  // SHA-256, as browsers show it
};

// The one that was given, or else one for this host that is made once and kept, so that a browser
// asks about it only once. Throws Error.
Certificate certificate_for(const Options& options);

}  // namespace gpuwhy::serve
