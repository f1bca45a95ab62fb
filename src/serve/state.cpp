#include "serve/state.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <vector>

#include "format/error.hpp"

namespace gpuwhy::serve {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path) {
  throw Error(fmt::format("cannot write {}: {}; set XDG_STATE_HOME to a folder of your own",
                          path.string(), strerror(errno)));
}

fs::path private_folder(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  // Only its owner can change its mode.
  if ((mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || chmod(path.c_str(), S_IRWXU) != 0) {
    cannot_write(path);
  }
  return path;
}

// A home may be shared by many hosts.
fs::path servers_folder() { return private_folder(state_folder() / ("servers-" + host_name())); }

std::string url_if_running(const fs::path& folder) {
  const fs::path path = folder / "url";
  const format::Descriptor file(path.c_str(), O_RDONLY);
  if (!file || flock(file.get(), LOCK_SH | LOCK_NB) == 0) return "";
  std::array<char, PATH_MAX> text{};
  return std::string(format::read_into(path.c_str(), text));
}

}  // namespace

fs::path state_folder() {
  const char* given = getenv("XDG_STATE_HOME");
  const char* home = getenv("HOME");
  if (given != nullptr && *given == '/') return private_folder(fs::path(given) / "gpuwhy");
  if (home == nullptr || *home != '/')
    throw Error("set HOME or XDG_STATE_HOME: keys are kept there");
  return private_folder(fs::path(home) / ".local/state/gpuwhy");
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string new_secret() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("OpenSSL gave no random bytes");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string sha256_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

ServerState::ServerState(int port, const std::string& url)
    : folder_(servers_folder() / std::to_string(port)) {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);  // the tokens of a server that was killed
  const fs::path path = private_folder(folder_) / "url";
  const format::Descriptor& file = url_file_.emplace(path.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file || write(file.get(), url.data(), url.size()) != std::ssize(url) ||
      flock(file.get(), LOCK_EX) != 0) {
    cannot_write(path);
  }
}

ServerState::~ServerState() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

bool ServerState::redeem(const std::string& token) const {
  return unlink((folder_ / sha256_of(token)).c_str()) == 0;
}

std::string new_one_time_url(int port) {
  std::vector<fs::path> running;
  std::vector<std::string> ports;
  for (const auto& entry : fs::directory_iterator(servers_folder())) {
    const std::string name = entry.path().filename();
    if ((port != 0 && name != std::to_string(port)) || url_if_running(entry).empty()) continue;
    running.push_back(entry);
    ports.push_back(name);
  }
  if (running.empty()) {
    throw Error(fmt::format("no server of yours is running on {}",
                            port != 0 ? fmt::format("port {}", port) : host_name()));
  }
  if (running.size() > 1) {
    throw Error(fmt::format("say which server with --web-port: {}", fmt::join(ports, ", ")));
  }
  const std::string token = new_secret();
  const fs::path path = running[0] / sha256_of(token);
  if (!format::Descriptor(path.c_str(), O_WRONLY | O_CREAT | O_EXCL)) cannot_write(path);
  return fmt::format("{}?token={}", url_if_running(running[0]), token);
}

}  // namespace gpuwhy::serve
