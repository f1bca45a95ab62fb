// What each path answers. The routes serve the built-in page alone, and are no public interface.
#pragma once

#include "serve/access.hpp"
#include "serve/library.hpp"
#include "serve/runs.hpp"

namespace gpuwhy::serve {

struct Services {
  Access& access;
  Library& library;
  Runs* runs;  // null unless profiling is enabled
};

void add_routes(httplib::Server& server, const Services& services);

}  // namespace gpuwhy::serve
