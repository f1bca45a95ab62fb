// Symbols and source lines for one result. What has been saved with the result is used first, so a
// finished result needs none of the program's files.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "model/binary/binary.hpp"
#include "model/binary/package.hpp"
#include "model/symbols/frame.hpp"
#include "model/symbols/notebook.hpp"

namespace gpuwhy::model {

class ElfModule;
class JitDump;

struct CodeAddress {
  ModuleId module;
  uint64_t offset;  // of the call instruction's last byte, in the module's ELF addresses

  bool operator==(const CodeAddress&) const = default;
};

// A module as saved in a checkpoint, with the source places that are known only from records.
struct SavedModule {
  std::string path;
  std::string build_id;
  std::map<uint64_t, std::vector<SourcePlace>> places;
};

// A foreign result may name any file of the reader's. So no source file is read for it, and only
// those executables and libraries whose build id it has.
enum class Trust : uint8_t { kOwn, kForeign };

// Returns paths that lead to the files which were at `path` earlier. For a notebook's cell, it
// returns the notebooks that may contain the cell.
using EarlierFiles = std::function<std::vector<std::string>(const std::string& path)>;

class SymbolStore {
 public:
  // Source files changed after `run_start_unix_ns` are not quoted, since their lines may have
  // moved.
  explicit SymbolStore(uint64_t run_start_unix_ns = UINT64_MAX, Trust trust = Trust::kOwn);
  SymbolStore(SymbolStore&& other) noexcept;
  SymbolStore& operator=(SymbolStore&& other) noexcept;
  ~SymbolStore();

  // For modules that are gone or have been rebuilt.
  void use_earlier_files(EarlierFiles earlier) { earlier_files_ = std::move(earlier); }

  // Throws nlohmann::json::exception if `saved` is not valid output of `to_json`.
  void load(const nlohmann::json& saved);
  [[nodiscard]] nlohmann::json to_json() const;
  [[nodiscard]] bool has_unsaved() const { return has_unsaved_; }

  ModuleId intern(std::string_view path, std::string_view build_id);
  // The code that one process compiled, whose addresses are those in memory.
  ModuleId intern_jit(const std::string& process_name, const std::filesystem::path& dump);
  // Frees the jitdump data that was read to resolve the module's addresses.
  void close_jit(ModuleId module);
  [[nodiscard]] const std::string& path_of(ModuleId module) const;
  [[nodiscard]] bool is_script(ModuleId module) const;
  // A script's frames are recorded with their source places. This invents an address for such a
  // place, so that it can be looked up like native code.
  CodeAddress intern_script_place(const SourcePlace& place);
  // Converts a place in a notebook to its cell's name and line, if the cell has been found.
  [[nodiscard]] SourcePlace in_cell(SourcePlace place) const;
  // Invents an address for a target region, whose lines are read even from an installed module. If
  // `given` has a line, it replaces the line of the call.
  CodeAddress intern_region(const CodeAddress& call, const SourcePlace& given);
  [[nodiscard]] bool is_region(ModuleId module) const;
  // Innermost first, and never empty.
  const std::vector<SourcePlace>& places_at(ModuleId module, uint64_t address);

  [[nodiscard]] SavedModule save(ModuleId id, const std::set<uint64_t>& addresses) const;
  ModuleId restore(const SavedModule& saved);

  // For a program with no GPU code, it also looks in the sources for an ignored directive.
  void inspect(ModuleId module);
  // Null unless it has been inspected, and could be read.
  [[nodiscard]] const Binary* binary_of(ModuleId module) const;
  // Like `inspect` and `binary_of`, for the package that the module belongs to.
  void seek_package(ModuleId id);
  [[nodiscard]] const Package* package_of(ModuleId module) const;

  // The user's Python files that have run, by line: whole, or as far as they were saved.
  [[nodiscard]] std::map<std::string, std::map<uint32_t, std::string>> scripts() const;
  // Saves one of those lines, without its neighbours.
  CodeAddress keep_script_line(const std::string& file, uint32_t number, const std::string& text);
  // Empty if that line was not kept.
  [[nodiscard]] std::string source_line(const std::string& file, uint32_t line) const;
  // Whether a line went unquoted because the result is foreign.
  [[nodiscard]] bool has_withheld_source() const { return has_withheld_source_; }
  // Modules that were needed, and are gone or have been rebuilt.
  [[nodiscard]] std::vector<std::string> missing_modules() const;

 private:
  struct Module {
    std::string path;
    std::string build_id;
    std::map<uint64_t, std::vector<SourcePlace>> places;
    std::unique_ptr<ElfModule> elf;
    bool missing = false;
    bool inspected = false;
    std::optional<Binary> binary;
    bool is_package_sought = false;
    std::optional<Package> package;
    std::filesystem::path jit_path;
    std::unique_ptr<JitDump> jit;
  };

  Module& module_for(const std::string& path, const std::string& build_id, ModuleId* id = nullptr);
  [[nodiscard]] bool may_read(const Module& module) const {
    return trust_ == Trust::kOwn || !module.build_id.empty();
  }
  [[nodiscard]] std::unique_ptr<ElfModule> open(const Module& module, bool with_lines) const;
  void seek_ignored_directive(Module& module) const;
  void keep_excerpt(SourcePlace place);
  void find_cell(const std::string& file);

  uint64_t run_start_unix_ns_;
  Trust trust_;
  EarlierFiles earlier_files_;
  bool has_withheld_source_ = false;
  std::vector<std::unique_ptr<Module>> modules_;
  std::map<std::pair<std::string, std::string>, ModuleId> ids_;
  std::map<std::string, std::map<uint32_t, std::string>> excerpts_;
  std::map<std::string, std::vector<std::string>> source_files_;
  std::map<std::string, std::map<std::string, Cell>> notebooks_;
  std::map<std::string, std::pair<std::string, uint32_t>> cells_;  // their names and skipped lines
  bool has_unsaved_ = false;
};

}  // namespace gpuwhy::model
