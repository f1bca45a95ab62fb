// What `gpuwhy serve` hands to the server: its own path, and then each field as one argument.
#pragma once

#include <string>

namespace gpuwhy::serve {

struct Options {
  int port = 0;
  std::string directory = ".";
  std::string base_url;
  std::string certificate;
  std::string key;
  bool remote = false;
  bool profiling = false;
  bool log = false;
  bool http = false;
  bool new_url = false;

  static void fields(auto& o, const auto& io) {
    io(o.port, o.directory, o.base_url, o.certificate, o.key, o.remote, o.profiling, o.log, o.http,
       o.new_url);
  }
};

}  // namespace gpuwhy::serve
