// The owner's private folder: the certificate, and for each running server its URL and tokens.
//
// A token is a file named after its hash, and is used by deleting that. So it works once, and
// another process of the owner's can add one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "format/system.hpp"

namespace gpuwhy::serve {

// Makes it if need be. All of these throw Error.
std::filesystem::path state_folder();
std::string host_name();
// 256 random bits, as text.
std::string new_secret();
std::string sha256_of(std::string_view text);

class ServerState {
 public:
  ServerState(int port, const std::string& url);
  ServerState(const ServerState&) = delete;
  ServerState& operator=(const ServerState&) = delete;
  ~ServerState();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool redeem(const std::string& token) const;

 private:
  std::filesystem::path folder_;
  std::optional<format::Descriptor> url_file_;  // locked while the server runs
};

// Of the server on that port of this host, or with 0, of the only one.
std::string new_one_time_url(int port);

}  // namespace gpuwhy::serve
