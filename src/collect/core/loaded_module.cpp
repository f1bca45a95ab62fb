#include "collect/core/loaded_module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "collect/core/arch.hpp"
#include "collect/core/dynamic_section.hpp"
#include "collect/core/page_protection.hpp"

namespace gpuwhy::collect {
namespace {

std::string_view build_id_in(const char* notes, uint64_t bytes, uint64_t alignment) {
  const auto padded = [&](uint64_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const uint64_t description = padded(at + sizeof *note + note->n_namesz);
    if (description + note->n_descsz > bytes) break;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0) {
      return {notes + description, note->n_descsz};
    }
    at = padded(description + note->n_descsz);
  }
  return {};
}

// From memory, since the file may have been rebuilt or removed since it was loaded.
std::string_view build_id_of(uint64_t start, uint64_t bias) {
  const std::span segments = segments_of(start);
  for (const auto& notes : segments) {
    if (notes.p_type != PT_NOTE) continue;
    const bool mapped = std::any_of(segments.begin(), segments.end(), [&](const auto& load) {
      return load.p_type == PT_LOAD && load.p_vaddr <= notes.p_vaddr &&
             notes.p_vaddr + notes.p_memsz <= load.p_vaddr + load.p_memsz;
    });
    if (!mapped) continue;
    const auto id = build_id_in(reinterpret_cast<const char*>(bias + notes.p_vaddr), notes.p_memsz,
                                notes.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  return {};
}

std::string_view absolute_path(std::string_view name, PathBuffer& buffer) {
  if (name.empty()) return executable_path(buffer);
  if (name.starts_with('/') || name.starts_with("linux-vdso")) return name;
  if (getcwd(buffer.data(), buffer.size()) == nullptr) return name;
  const size_t folder_size = strlen(buffer.data());
  if (folder_size + 1 + name.size() > buffer.size()) return name;
  buffer[folder_size] = '/';
  std::copy(name.begin(), name.end(), &buffer[folder_size + 1]);
  return {buffer.data(), folder_size + 1 + name.size()};
}

// The indexes of the symbols that may have that name.
std::pair<uint32_t, uint32_t> candidates_for(const link_map& map, std::string_view name) {
  const auto* table = dynamic_table<uint32_t>(map, DT_GNU_HASH);
  if (table == nullptr || table[0] == 0) {
    const auto* old_table = dynamic_table<uint32_t>(map, DT_HASH);
    return {0, old_table != nullptr ? old_table[1] : 0};
  }
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
  const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
  const uint32_t* chains = buckets + table[0];
  const uint32_t first = buckets[hash % table[0]];
  if (first == 0 || first < table[1]) return {};
  uint32_t last = first;
  while ((chains[last - table[1]] & 1U) == 0) ++last;
  return {first, last + 1};
}

// Imports come before the symbols that GNU's table hashes.
uint32_t end_of_imports(const link_map& map) {
  if (const auto* table = dynamic_table<uint32_t>(map, DT_HASH)) return table[1];
  const auto* table = dynamic_table<uint32_t>(map, DT_GNU_HASH);
  return table != nullptr ? table[1] : 0;
}

bool has_prefix(const char* text, std::string_view prefix) {
  return strncmp(text, prefix.data(), prefix.size()) == 0;
}

const ElfW(Sym) * export_of(const link_map& map, const char* name) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(map, DT_SYMTAB);
  const auto* names = dynamic_table<char>(map, DT_STRTAB);
  if (symbols == nullptr || names == nullptr) return nullptr;
  const auto [first, end] = candidates_for(map, name);
  for (const ElfW(Sym) & symbol : std::span(symbols + first, symbols + end)) {
    if (symbol.st_shndx != SHN_UNDEF && strcmp(names + symbol.st_name, name) == 0) return &symbol;
  }
  return nullptr;
}

}  // namespace

void* symbol_in_module(uint64_t address, const char* name) {
  const link_map& map = map_at(address);
  const auto* symbol = export_of(map, name);
  return symbol != nullptr ? reinterpret_cast<void*>(map.l_addr + symbol->st_value) : nullptr;
}

void withdraw_own_exports(std::span<const char* const> names) {
  const link_map& map = map_at(own_module().start);
  const auto symbol_of = [&](const char* name) {
    return const_cast<ElfW(Sym)*>(export_of(map, name));
  };
  const auto [lowest, highest] = std::minmax_element(
      names.begin(), names.end(), [&](auto* a, auto* b) { return symbol_of(a) < symbol_of(b); });
  auto* first = symbol_of(*lowest);
  if (first == nullptr) return;
  const TemporarilyWritable writable(first, (symbol_of(*highest) - first + 1) * sizeof *first);
  if (!writable) return;
  for (const char* name : names) symbol_of(name)->st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
}

bool imports_from_module(uint64_t address, std::string_view prefix) {
  const link_map& map = map_at(address);
  const auto* symbols = dynamic_table<ElfW(Sym)>(map, DT_SYMTAB);
  const auto* names = dynamic_table<char>(map, DT_STRTAB);
  return symbols != nullptr && names != nullptr &&
         std::any_of(symbols, symbols + end_of_imports(map), [&](const auto& symbol) {
           return symbol.st_shndx == SHN_UNDEF && has_prefix(names + symbol.st_name, prefix);
         });
}

bool module_defines_versions(uint64_t address) {
  return dynamic_table<void>(map_at(address), DT_VERDEF) != nullptr;
}

const char* needed_by_module(uint64_t address, std::string_view prefix) {
  const link_map& map = map_at(address);
  const auto* names = dynamic_table<char>(map, DT_STRTAB);
  for (const ElfW(Dyn)* entry = map.l_ld; names != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const char* name = entry->d_tag == DT_NEEDED ? names + entry->d_un.d_val : "";
    if (has_prefix(name, prefix)) return name;
  }
  return nullptr;
}

void for_each_module(bool (*visit)(uint64_t, const char*, void*), void* data) {
  std::pair task(visit, data);
  const auto look = [](dl_phdr_info* module, size_t /*size*/, void* given) {
    const auto [call, argument] = *static_cast<decltype(task)*>(given);
    const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
    const auto first = std::find_if(segments.begin(), segments.end(),
                                    [](const auto& segment) { return segment.p_type == PT_LOAD; });
    return static_cast<int>(first != segments.end() &&
                            call(module->dlpi_addr + first->p_vaddr, module->dlpi_name, argument));
  };
  dl_iterate_phdr(look, &task);
}

void* symbol_in_any_module(const char* name) {
  void* found = nullptr;
  for_each_module([&, own = own_module()](uint64_t address, const char* /*path*/) {
    if (address < own.start || address >= own.end) found = symbol_in_module(address, name);
    return found != nullptr;
  });
  return found;
}

std::span<const ElfW(Phdr)> segments_of(uint64_t module_start) {
  const auto* elf = reinterpret_cast<const ElfW(Ehdr)*>(module_start);
  if (elf == nullptr || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
      elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > arch::kPageBytes) {
    return {};
  }
  return {reinterpret_cast<const ElfW(Phdr)*>(module_start + elf->e_phoff), elf->e_phnum};
}

std::string_view executable_path(PathBuffer& buffer) {
  const ssize_t size = readlink("/proc/thread-self/exe", buffer.data(), buffer.size());
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

std::optional<format::Module> module_at(uint64_t address, PathBuffer& buffer) {
  const LoadedObject object = object_at(address);
  if (object.map == nullptr) return std::nullopt;
  const link_map& map = *object.map;
  return format::Module{.start = object.start,
                        .bytes = object.end - object.start,
                        .bias = map.l_addr,
                        .path = absolute_path(map.l_name, buffer),
                        .build_id = build_id_of(object.start, map.l_addr)};
}

OwnModule own_module() {
  const LoadedObject own = object_at(reinterpret_cast<uint64_t>(&own_module));
  return {own.map != nullptr ? own.map->l_name : "", own.start, own.end};
}

}  // namespace gpuwhy::collect
