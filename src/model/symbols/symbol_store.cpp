#include "model/symbols/symbol_store.hpp"

#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <span>

#include "format/error.hpp"
#include "model/binary/directives.hpp"
#include "model/binary/regions.hpp"
#include "model/symbols/code_owner.hpp"
#include "model/symbols/elf_module.hpp"
#include "model/symbols/jit_dump.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

constexpr uint32_t kContextLines = 3;  // each side, enough for a call that spans several
constexpr const char* kScriptBuildId = "script";
constexpr std::string_view kRegionPrefix = "region ";  // before the build id of the real module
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
    lines.push_back(line);
  }
  return lines;
}

// The hash is saved, so it must be stable, which std::hash need not be.
uint32_t hash_of(std::string_view text) {
  uint32_t hash = 0;
  for (const char letter : text) hash = hash * 31 + static_cast<uint8_t>(letter);
  return hash;
}

// Clang gives its runtime calls the line of the region's body, or no line, and spells a file's path
// as it was given to the compiler.
void put_region_first(SourcePlace region, std::vector<SourcePlace>& places) {
  const std::filesystem::path known = places.front().file;
  if (!region.file.empty() && !region.file.starts_with('/') && !known.empty()) {
    const auto name = std::filesystem::path(region.file).filename();
    if (known.filename() == name) region.file = known;
  }
  std::erase_if(places, [&](const SourcePlace& place) {
    return &place == &places.front() || place.function == region.function ||
           region_in_name(place.function);
  });
  places.insert(places.begin(), std::move(region));
}

}  // namespace

SymbolStore::SymbolStore(uint64_t run_start_unix_ns, Trust trust)
    : run_start_unix_ns_(run_start_unix_ns), trust_(trust) {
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
    if (entry.contains("binary")) {
      module.inspected = true;
      if (!entry["binary"].is_null()) module.binary = entry["binary"].get<Binary>();
    }
    if (entry.contains("package")) {
      module.is_package_sought = true;
      if (!entry["package"].is_null()) module.package = entry["package"].get<Package>();
    }
    for (const auto& address : entry.at("addresses")) {
      std::vector<SourcePlace> places;
      for (const auto& place : address.at(1)) {
        places.push_back({place.at(0), place.at(1), place.at(2)});
      }
      if (!places.empty()) module.places[address.at(0)] = std::move(places);
    }
  }
  saved.at("sources").get_to(excerpts_);
  if (saved.contains("cells")) saved["cells"].get_to(cells_);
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
    if (addresses.empty() && !module->inspected && !module->is_package_sought) continue;
    modules.push_back(
        {{"path_bytes", std::vector<uint8_t>(module->path.begin(), module->path.end())},
         {"build_id", module->build_id},
         {"addresses", std::move(addresses)}});
    if (module->inspected) {
      modules.back()["binary"] = module->binary ? nlohmann::json(*module->binary) : nullptr;
    }
    if (module->is_package_sought)
      modules.back()["package"] = module->package ? nlohmann::json(*module->package) : nullptr;
  }
  return {{"modules", std::move(modules)}, {"sources", excerpts_}, {"cells", cells_}};
}

ModuleId SymbolStore::intern(std::string_view path, std::string_view build_id) {
  ModuleId id{};
  module_for(std::string(path), to_hex(build_id), &id);
  return id;
}

ModuleId SymbolStore::intern_jit(const std::string& process_name,
                                 const std::filesystem::path& dump) {
  ModuleId id{};
  module_for("(compiled at run time)", "jit " + process_name, &id).jit_path = dump;
  return id;
}

void SymbolStore::close_jit(ModuleId module) { modules_[static_cast<size_t>(module)]->jit.reset(); }

const std::string& SymbolStore::path_of(ModuleId module) const {
  return modules_[static_cast<size_t>(module)]->path;
}

bool SymbolStore::is_script(ModuleId module) const {
  return modules_[static_cast<size_t>(module)]->build_id == kScriptBuildId;
}

CodeAddress SymbolStore::intern_script_place(const SourcePlace& place) {
  CodeAddress address{.offset = uint64_t{place.line} << 32U | hash_of(place.function)};
  Module& module = module_for(place.file, kScriptBuildId, &address.module);
  if (module.places.try_emplace(address.offset, std::vector{place}).second) {
    has_unsaved_ = true;
    if (owner_of_script(place) == CodeOwner::kUser) keep_excerpt(place);
  }
  return address;
}

bool SymbolStore::is_region(ModuleId module) const {
  return modules_[static_cast<size_t>(module)]->build_id.starts_with(kRegionPrefix);
}

CodeAddress SymbolStore::intern_region(const CodeAddress& call, const SourcePlace& given) {
  const Module& real = *modules_[static_cast<size_t>(call.module)];
  const uint32_t hash = hash_of(given.file + given.function) * 31 + given.line;
  CodeAddress address{.offset = uint64_t{hash} << 32U | static_cast<uint32_t>(call.offset)};
  Module& module =
      module_for(real.path, std::string(kRegionPrefix) + real.build_id, &address.module);
  const auto [entry, added] = module.places.try_emplace(address.offset, 1);
  if (!added) return address;

  if (!module.elf && !module.missing) {
    module.elf = open(real, true);
    module.missing = !module.elf;
  }
  std::vector<SourcePlace>& places = entry->second;
  if (module.elf && call.offset != 0) places = module.elf->places_at(call.offset);
  if (given.line > 0 || !given.function.empty()) put_region_first(given, places);
  for (const SourcePlace& place : places) {
    if (place.line > 0) keep_excerpt(place);
  }
  has_unsaved_ = true;
  return address;
}

SavedModule SymbolStore::save(ModuleId id, const std::set<uint64_t>& addresses) const {
  const Module& module = *modules_[static_cast<size_t>(id)];
  SavedModule saved{module.path, module.build_id};
  if (!is_script(id) && !is_region(id)) return saved;
  for (const uint64_t address : addresses) saved.places[address] = module.places.at(address);
  return saved;
}

ModuleId SymbolStore::restore(const SavedModule& saved) {
  ModuleId id{};
  Module& module = module_for(saved.path, saved.build_id, &id);
  for (const auto& [address, places] : saved.places) {
    if (places.empty() || !module.places.try_emplace(address, places).second) continue;
    has_unsaved_ = true;
    for (const SourcePlace& place : places) {
      if (is_region(id) ? place.line > 0 : owner_of_script(place) == CodeOwner::kUser) {
        keep_excerpt(place);
      }
    }
  }
  return id;
}

void SymbolStore::inspect(ModuleId id) {
  Module& module = *modules_[static_cast<size_t>(id)];
  if (std::exchange(module.inspected, true) || !may_read(module)) return;
  has_unsaved_ = true;
  try {
    module.binary = read_binary(module.path);
    // A library that failed to load has no build id on record.
    if (!module.build_id.empty() && module.binary->build_id != module.build_id)
      module.binary.reset();
  } catch (const Error&) {
    module.binary.reset();
  }
  if (module.binary && !module.binary->may_offload() &&
      (!module.binary->is_for_gpu || module.binary->has_only_empty_images()) &&
      trust_ == Trust::kOwn && !is_installed_module(module.path))
    seek_ignored_directive(module);
}

void SymbolStore::seek_ignored_directive(Module& module) const {
  constexpr size_t kMostUnits = 2000;
  const auto elf = open(module, true);
  if (!elf) return;
  Binary& binary = *module.binary;
  const bool links_openmp = std::ranges::any_of(binary.needed, [](const std::string& name) {
    return starts_with_any(name, {"libgomp", "libomp", "libiomp"});
  });
  const auto units = elf->units();
  for (const auto& [file, producer] : std::span(units).first(std::min(units.size(), kMostUnits))) {
    const auto directive = first_offload_directive(read_lines(file, run_start_unix_ns_));
    if (!directive) continue;
    // GCC lists its flags. For Clang, the sign is that no OpenMP runtime was linked.
    const char* flag = directive->is_openacc ? "-fopenacc" : "-fopenmp";
    const bool lacks_flag =
        producer.starts_with("GNU ")
            ? contains_any(producer, {" -"}) && std::ranges::count(split(producer, ' '), flag) == 0
            : contains_any(producer, {"clang version"}) && !links_openmp && !directive->is_openacc;
    if (directive->condition.empty() ? !lacks_flag
                                     : !binary.has_only_empty_images() || directive->is_openacc)
      continue;
    binary.directive_condition = directive->condition;
    binary.ignored_directive = SourcePlace{.file = file, .line = directive->line};
    binary.is_openacc = directive->is_openacc;
    return;
  }
}

void SymbolStore::seek_package(ModuleId id) {
  Module& module = *modules_[static_cast<size_t>(id)];
  if (trust_ == Trust::kForeign || std::exchange(module.is_package_sought, true)) return;
  has_unsaved_ = true;
  const std::filesystem::path folder = python_package_around(module.path);
  if (folder.empty()) {
    module.package = package_with(module.path);
    return;
  }
  const auto same = std::ranges::find_if(modules_, [&](const auto& other) {
    return other.get() != &module && other->is_package_sought &&
           python_package_around(other->path) == folder;
  });
  module.package = same != modules_.end() ? (*same)->package : python_package_at(folder);
}

const Package* SymbolStore::package_of(ModuleId module) const {
  const auto& package = modules_[static_cast<size_t>(module)]->package;
  return package ? &*package : nullptr;
}

const Binary* SymbolStore::binary_of(ModuleId module) const {
  const auto& binary = modules_[static_cast<size_t>(module)]->binary;
  return binary ? &*binary : nullptr;
}

const std::vector<SourcePlace>& SymbolStore::places_at(ModuleId id, uint64_t address) {
  static const std::vector<SourcePlace> unknown(1);
  Module& module = *modules_[static_cast<size_t>(id)];
  if (const auto known = module.places.find(address); known != module.places.end()) {
    return known->second;
  }
  if (!module.jit_path.empty()) {
    if (!module.jit) module.jit = std::make_unique<JitDump>(module.jit_path);
  } else if (!module.elf && !module.missing) {
    module.elf = open(module, !is_installed_module(module.path));
    module.missing = !module.elf;
  }
  if (module.missing) return unknown;

  has_unsaved_ = true;
  const auto& places = module.places[address] =
      module.jit ? module.jit->places_at(address) : module.elf->places_at(address);
  for (const SourcePlace& place : places) {
    if (owner_of(place, module.path) == CodeOwner::kUser) keep_excerpt(place);
  }
  return places;
}

std::unique_ptr<ElfModule> SymbolStore::open(const Module& module, bool with_lines) const {
  if (!may_read(module)) return nullptr;
  auto elf = ElfModule::open(module.path, module.build_id, with_lines);
  if (elf || !earlier_files_) return elf;
  for (const std::string& path : earlier_files_(module.path)) {
    if (!elf) elf = ElfModule::open(path, module.build_id, with_lines);
  }
  return elf;
}

void SymbolStore::find_cell(const std::string& file) {
  if (!earlier_files_ || !is_cell_file(file) || cells_.contains(file)) return;
  for (const std::string& path : earlier_files_(file)) {
    const auto [notebook, is_new] = notebooks_.try_emplace(path);
    if (is_new) notebook->second = cells_of(path);
    const auto cell = notebook->second.find(file_name_of(file));
    if (cell == notebook->second.end()) continue;
    cells_[file] = {cell->second.name, cell->second.skipped_lines};
    source_files_[cell->second.name] = cell->second.lines;
    return;
  }
}

SourcePlace SymbolStore::in_cell(SourcePlace place) const {
  const auto cell = cells_.find(place.file);
  if (cell == cells_.end()) return place;
  return {std::move(place.function), cell->second.first, place.line + cell->second.second};
}

void SymbolStore::keep_excerpt(SourcePlace place) {
  if (trust_ == Trust::kForeign) {
    has_withheld_source_ = true;
    return;
  }
  find_cell(place.file);
  place = in_cell(std::move(place));
  const auto [file, added] = source_files_.try_emplace(place.file);
  if (added) file->second = read_lines(place.file, run_start_unix_ns_);
  const auto& lines = file->second;
  const uint32_t first = place.line > kContextLines ? place.line - kContextLines : 1;
  for (uint32_t line = first; line <= lines.size() && line <= place.line + kContextLines; ++line) {
    excerpts_[place.file].try_emplace(line, lines[line - 1].substr(0, kMaxLineBytes));
  }
}

std::map<std::string, std::map<uint32_t, std::string>> SymbolStore::scripts() const {
  std::map<std::string, std::map<uint32_t, std::string>> found;
  for (const auto& [file, kept] : excerpts_) {
    if (!file.ends_with(".py")) continue;
    auto& lines = found[file] = kept;
    if (trust_ != Trust::kOwn) continue;
    for (uint32_t number = 0; const std::string& line : read_lines(file, run_start_unix_ns_))
      lines.try_emplace(++number, line);
  }
  return found;
}

CodeAddress SymbolStore::keep_script_line(const std::string& file, uint32_t number,
                                          const std::string& text) {
  CodeAddress address{.offset = uint64_t{number} << 32U | hash_of("")};
  Module& module = module_for(file, kScriptBuildId, &address.module);
  has_unsaved_ |=
      module.places.try_emplace(address.offset, std::vector{SourcePlace{"", file, number}}).second;
  excerpts_[file].try_emplace(number, text.substr(0, kMaxLineBytes));
  return address;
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
