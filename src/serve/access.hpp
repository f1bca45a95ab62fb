// Who may ask: the holder of the cookie, under one of the server's own names, from its own pages.
#pragma once

#include <httplib.h>

#include <mutex>
#include <set>
#include <string>

#include "serve/options.hpp"
#include "serve/state.hpp"

namespace gpuwhy::serve {

struct BaseUrl {
  std::string origin;  // empty if none was given
  std::string host;
  std::string path = "/";  // with a slash at each end

  // Throws Error if it is no such URL.
  static BaseUrl parse(const std::string& text);
};

class Access {
 public:
  Access(const Options& options, int port, const ServerState& state);

  [[nodiscard]] const std::string& base_path() const { return base_.path; }
  // These throw Refusal.
  void check_source(const httplib::Request& request) const;
  void check_cookie(const httplib::Request& request) const;
  void log_in(const std::string& token, httplib::Response& response);

 private:
  [[nodiscard]] bool is_own_name(const std::string& host) const;

  BaseUrl base_;
  bool remote_;
  bool http_;
  std::string cookie_name_;
  const ServerState& state_;
  mutable std::mutex mutex_;
  std::set<std::string> sessions_;  // their hashes, so that the time of a lookup tells nothing
};

}  // namespace gpuwhy::serve
