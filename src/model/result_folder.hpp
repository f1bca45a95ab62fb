// A result on disk: a manifest, a recording for each process, and the symbols that they need.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/symbols/symbol_store.hpp"

namespace gpuwhy::model {

struct Manifest {
  std::vector<std::string> command;
  std::string host;
  uint64_t start_unix_ns = 0;
  // These come when the command ends, unless gpuwhy was killed with it.
  std::optional<uint64_t> elapsed_ns;
  std::optional<int> exit_status;
  std::optional<int> signal;
};

// Functions that return nothing throw Error on failure.
class ResultFolder {
 public:
  // Claims a new or empty folder; with no path, the next gpuwhy-NNN in the current one.
  static ResultFolder create(const std::optional<std::filesystem::path>& path, Manifest manifest);
  static ResultFolder open(const std::filesystem::path& path);
  static ResultFolder open_newest_in(const std::filesystem::path& parent);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path processes_path() const;
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  // False if it could not be saved.
  bool update(Manifest manifest);
  // Undoes `create`, for a command that never started.
  void discard() const;

  // One file for each recording, raw or packed.
  [[nodiscard]] std::vector<std::filesystem::path> recordings() const;

  // False if there is a file and it is damaged.
  bool load_symbols(SymbolStore& symbols) const;
  [[nodiscard]] bool save_symbols(const SymbolStore& symbols) const;

 private:
  ResultFolder(std::filesystem::path path, Manifest manifest)
      : path_(std::move(path)), manifest_(std::move(manifest)) {}

  std::filesystem::path path_;
  Manifest manifest_;
  bool made_folder_ = false;
};

}  // namespace gpuwhy::model
