#include "model/symbols/symbol_store.hpp"

#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "model/symbols/code_owner.hpp"
#include "model/symbols/elf_module.hpp"

namespace gpuwhy::model {
namespace {

constexpr uint32_t kContextLines = 3;  // each side, enough for a call that spans several
constexpr const char* kScriptBuildId = "script";
constexpr size_t kMaxLineBytes = 400;
constexpr off_t kMaxSourceBytes = off_t{16} << 20U;

std::vector<std::string> read_lines(const std::string& path, uint64_t unchanged_since_unix_ns) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kMaxSourceBytes ||
      static_cast<uint64_t>(status.st_mtim.tv_sec) > unchanged_since_unix_ns / 1'000'000'000U) {
    return {};
  }
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(line.substr(0, kMaxLineBytes));
  }
  return lines;
}

}  // namespace

SymbolStore::SymbolStore(uint64_t run_start_unix_ns) : run_start_unix_ns_(run_start_unix_ns) {
  module_for("", "").missing = true;  // ModuleId::kUnknown
}
SymbolStore::SymbolStore(SymbolStore&&) noexcept = default;
SymbolStore& SymbolStore::operator=(SymbolStore&&) noexcept = default;
SymbolStore::~SymbolStore() = default;

SymbolStore::Module& SymbolStore::module_for(const std::string& path, const std::string& build_id,
                                             ModuleId* id) {
  const auto [entry, added] =
      ids_.try_emplace({path, build_id}, static_cast<ModuleId>(modules_.size()));
  if (added) modules_.push_back(std::make_unique<Module>(Module{path, build_id}));
  if (id != nullptr) *id = entry->second;
  return *modules_[static_cast<size_t>(entry->second)];
}

// JSON text must be UTF-8 and a path need not be, so a module is saved under the bytes of its path.
void SymbolStore::load(const nlohmann::json& saved) {
  for (const auto& entry : saved.at("modules")) {
    const auto bytes = entry.at("path_bytes").get<std::vector<uint8_t>>();
    Module& module = module_for({bytes.begin(), bytes.end()}, entry.at("build_id"));
    for (const auto& address : entry.at("addresses")) {
      std::vector<SourcePlace> places;
      for (const auto& place : address.at(1)) {
        places.push_back({place.at(0), place.at(1), place.at(2)});
      }
      if (!places.empty()) module.places[address.at(0)] = std::move(places);
    }
  }
  saved.at("sources").get_to(excerpts_);
}

nlohmann::json SymbolStore::to_json() const {
  auto modules = nlohmann::json::array();
  for (const auto& module : modules_) {
    auto addresses = nlohmann::json::array();
    for (const auto& [address, places] : module->places) {
      auto list = nlohmann::json::array();
      for (const auto& place : places) list.push_back({place.function, place.file, place.line});
      addresses.push_back({address, std::move(list)});
    }
    if (addresses.empty()) continue;
    modules.push_back(
        {{"path_bytes", std::vector<uint8_t>(module->path.begin(), module->path.end())},
         {"build_id", module->build_id},
         {"addresses", std::move(addresses)}});
  }
  return {{"modules", std::move(modules)}, {"sources", excerpts_}};
}

ModuleId SymbolStore::intern(std::string_view path, std::string_view build_id) {
  ModuleId id{};
  module_for(std::string(path), to_hex(build_id), &id);
  return id;
}

const std::string& SymbolStore::path_of(ModuleId module) const {
  return modules_[static_cast<size_t>(module)]->path;
}

bool SymbolStore::is_script(ModuleId module) const {
  return modules_[static_cast<size_t>(module)]->build_id == kScriptBuildId;
}

CodeAddress SymbolStore::intern_script_place(const SourcePlace& place) {
  uint32_t name_hash = 0;  // not std::hash, since it is saved
  for (const char letter : place.function)
    name_hash = name_hash * 31 + static_cast<uint8_t>(letter);
  CodeAddress address{.offset = uint64_t{place.line} << 32U | name_hash};
  Module& module = module_for(place.file, kScriptBuildId, &address.module);
  if (module.places.try_emplace(address.offset, std::vector{place}).second) {
    has_unsaved_ = true;
    if (owner_of_script(place) == CodeOwner::kUser) keep_excerpt(place);
  }
  return address;
}

const std::vector<SourcePlace>& SymbolStore::places_at(ModuleId id, uint64_t address) {
  static const std::vector<SourcePlace> unknown(1);
  Module& module = *modules_[static_cast<size_t>(id)];
  if (const auto known = module.places.find(address); known != module.places.end()) {
    return known->second;
  }
  if (!module.elf && !module.missing) {
    module.elf = ElfModule::open(module.path, module.build_id, !is_installed_module(module.path));
    module.missing = !module.elf;
  }
  if (module.missing) return unknown;

  has_unsaved_ = true;
  const auto& places = module.places[address] = module.elf->places_at(address);
  for (const SourcePlace& place : places) {
    if (owner_of(place, module.path) == CodeOwner::kUser) keep_excerpt(place);
  }
  return places;
}

void SymbolStore::keep_excerpt(const SourcePlace& place) {
  const auto [file, added] = source_files_.try_emplace(place.file);
  if (added) file->second = read_lines(place.file, run_start_unix_ns_);
  const auto& lines = file->second;
  const uint32_t first = place.line > kContextLines ? place.line - kContextLines : 1;
  for (uint32_t line = first; line <= lines.size() && line <= place.line + kContextLines; ++line) {
    excerpts_[place.file].try_emplace(line, lines[line - 1]);
  }
}

std::string SymbolStore::source_line(const std::string& file, uint32_t line) const {
  const auto lines = excerpts_.find(file);
  if (lines == excerpts_.end()) return {};
  const auto text = lines->second.find(line);
  return text != lines->second.end() ? text->second : std::string();
}

std::vector<std::string> SymbolStore::missing_modules() const {
  std::vector<std::string> paths;
  for (const auto& module : modules_) {
    if (module->missing && module->path.starts_with('/') && !is_installed_module(module->path)) {
      paths.push_back(module->path);
    }
  }
  return paths;
}

}  // namespace gpuwhy::model
