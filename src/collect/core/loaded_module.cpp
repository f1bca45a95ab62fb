#include "collect/core/loaded_module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "collect/core/arch.hpp"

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
std::string_view build_id_of(const void* start, uint64_t bias) {
  const auto* elf = static_cast<const ElfW(Ehdr)*>(start);
  if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
      elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > arch::kPageBytes) {
    return {};
  }
  const std::span segments(
      reinterpret_cast<const ElfW(Phdr)*>(static_cast<const char*>(start) + elf->e_phoff),
      elf->e_phnum);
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

}  // namespace

std::string_view executable_path(PathBuffer& buffer) {
  const ssize_t size = readlink("/proc/self/exe", buffer.data(), buffer.size());
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

std::optional<format::Module> module_at(uint64_t address, PathBuffer& buffer) {
  dl_find_object found{};
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return std::nullopt;
  const link_map& map = *found.dlfo_link_map;
  const auto start = reinterpret_cast<uint64_t>(found.dlfo_map_start);
  return format::Module{.start = start,
                        .bytes = reinterpret_cast<uint64_t>(found.dlfo_map_end) - start,
                        .bias = map.l_addr,
                        .path = absolute_path(map.l_name, buffer),
                        .build_id = build_id_of(found.dlfo_map_start, map.l_addr)};
}

OwnModule own_module() {
  dl_find_object found{};
  if (_dl_find_object(reinterpret_cast<void*>(&own_module), &found) != 0) return {"", 0, 0};
  return {found.dlfo_link_map->l_name, reinterpret_cast<uint64_t>(found.dlfo_map_start),
          reinterpret_cast<uint64_t>(found.dlfo_map_end)};
}

}  // namespace gpuwhy::collect
