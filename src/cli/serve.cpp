// The server is a program of its own, so that no other command waits for OpenSSL to load.
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cli/commands.hpp"

namespace gpuwhy::cli {

int start_server(const serve::Options& options) {
  const auto self = std::filesystem::read_symlink("/proc/self/exe");
  const auto server = self.parent_path().parent_path() / GPUWHY_PRIVATE_DIR / "gpuwhy-serve";
  std::vector<std::string> words = {server, self};
  serve::Options::fields(
      options, [&](const auto&... values) { (words.push_back(fmt::format("{}", values)), ...); });
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(server.c_str(), arguments.data());
  throw Error(errno == ENOENT
                  ? "this gpuwhy was built without its server; docs/install.md says what that needs"
                  : fmt::format("cannot run {}: {}", server.string(), strerror(errno)));
}

}  // namespace gpuwhy::cli
