#include "model/binary/images.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "model/binary/elf_file.hpp"

namespace gpuwhy::model {
namespace {

struct FatBinary {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t bytes;
};

struct FatEntry {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t bytes;
  std::array<uint32_t, 3> sizes_and_version;
  uint32_t architecture;
  uint64_t name;
  uint64_t flags;
};

struct OffloadBinary {
  uint32_t magic;
  uint32_t version;
  uint64_t bytes;
  uint64_t entry_offset;
};

struct OffloadEntry {
  uint16_t image_kind;
  uint16_t language;
  uint32_t flags;
  uint64_t strings_offset;
  uint64_t string_count;
  uint64_t image_offset;
};

std::string amd_architecture(uint32_t flags) {
  static constexpr std::array<std::pair<uint32_t, const char*>, 11> kNames = {{{0x2a, "gfx803"},
                                                                               {0x2c, "gfx900"},
                                                                               {0x2f, "gfx906"},
                                                                               {0x30, "gfx908"},
                                                                               {0x3f, "gfx90a"},
                                                                               {0x32, "gfx90c"},
                                                                               {0x4c, "gfx942"},
                                                                               {0x36, "gfx1030"},
                                                                               {0x45, "gfx1036"},
                                                                               {0x41, "gfx1100"},
                                                                               {0x44, "gfx1103"}}};
  const auto* known =
      std::ranges::find_if(kNames, [&](const auto& name) { return name.first == (flags & 0xffU); });
  return known != kNames.end() ? known->second : "";
}

std::optional<DeviceImage> image_in_elf(std::string_view bytes, uint64_t offset, ImageKind kind) {
  constexpr uint8_t kCuda13Abi = 8;
  const auto header = value_at<Elf64_Ehdr>(bytes, offset);
  if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  if (header->e_machine == EM_X86_64) return DeviceImage{kind, Vendor::kCpu, "x86_64"};
  if (header->e_machine == EM_AMDGPU) {
    return DeviceImage{kind, Vendor::kAmd, amd_architecture(header->e_flags)};
  }
  if (header->e_machine != EM_CUDA) return std::nullopt;
  const bool is_new = header->e_ident[EI_ABIVERSION] >= kCuda13Abi;
  return DeviceImage{kind, Vendor::kNvidia,
                     fmt::format("sm_{}", header->e_flags >> (is_new ? 8U : 0U) & 0xffU), false,
                     is_new};
}

std::string_view text_in(std::string_view bytes, uint64_t offset) {
  constexpr size_t kLongestName = 64;
  const std::string_view rest =
      bytes.substr(std::min<uint64_t>(offset, bytes.size()), kLongestName);
  return rest.substr(0, rest.find('\0'));
}

DeviceImage image_in_offload_binary(std::string_view bytes, const OffloadEntry& entry) {
  constexpr uint64_t kMostStrings = 64;
  DeviceImage image = image_in_elf(bytes, entry.image_offset, ImageKind::kClang)
                          .value_or(DeviceImage{.kind = ImageKind::kClang, .is_portable = true});
  for (uint64_t index = 0; index < std::min(entry.string_count, kMostStrings); ++index) {
    using Pair = std::array<uint64_t, 2>;
    const auto pair = value_at<Pair>(bytes, entry.strings_offset + index * sizeof(Pair));
    if (!pair) break;
    const std::string_view key = text_in(bytes, (*pair)[0]);
    const std::string_view value = text_in(bytes, (*pair)[1]);
    if (key == "arch" && !value.empty() && image.vendor != Vendor::kCpu) image.architecture = value;
    if (key == "triple" && value.starts_with("nvptx")) image.vendor = Vendor::kNvidia;
    if (key == "triple" && value.starts_with("amdgcn")) image.vendor = Vendor::kAmd;
  }
  return image;
}

// Containers are padded with zeros.
size_t skip_padding(std::string_view section, size_t at) {
  return std::min(section.find_first_not_of('\0', at), section.size());
}

// Calls `visit` with each entry's header and bytes. Returns false if the section is damaged.
bool for_each_fat_entry(std::string_view section, const auto& visit) {
  constexpr uint32_t kMagic = 0xba55ed50;
  for (size_t at = 0; (at = skip_padding(section, at)) < section.size();) {
    const auto fat = value_at<FatBinary>(section, at);
    if (!fat || fat->magic != kMagic || fat->header_bytes < sizeof *fat ||
        fat->header_bytes > section.size() - at ||
        fat->bytes > section.size() - at - fat->header_bytes) {
      return false;
    }
    std::string_view entries = section.substr(at + fat->header_bytes, fat->bytes);
    at += fat->header_bytes + fat->bytes;
    while (const auto entry = value_at<FatEntry>(entries, 0)) {
      if (entry->header_bytes < sizeof *entry || entry->header_bytes > entries.size() ||
          entry->bytes > entries.size() - entry->header_bytes) {
        return false;
      }
      visit(*entry, entries.substr(0, entry->header_bytes));
      entries.remove_prefix(entry->header_bytes + entry->bytes);
    }
  }
  return true;
}

}  // namespace

bool add_fat_binaries(std::string_view section, Images& images) {
  constexpr uint16_t kMachineCode = 2;
  constexpr uint64_t kForThatChipAlone = 0x100000;
  constexpr uint64_t kForThatFamily = 0x200000;
  return for_each_fat_entry(section, [&](const FatEntry& entry, std::string_view /*header*/) {
    const char* suffix = (entry.flags & kForThatChipAlone) != 0 ? "a"
                         : (entry.flags & kForThatFamily) != 0  ? "f"
                                                                : "";
    images.insert({ImageKind::kCuda, Vendor::kNvidia,
                   fmt::format("sm_{}{}", entry.architecture, suffix), entry.kind != kMachineCode});
  });
}

// An entry's name is a place and a length in its header. The entry that linking adds has none.
std::vector<std::string> debug_sources_in(std::string_view section) {
  constexpr uint64_t kIsForDebugging = 2;
  std::set<std::string> names;
  for_each_fat_entry(section, [&](const FatEntry& entry, std::string_view header) {
    const size_t start = std::min<size_t>(entry.name & UINT32_MAX, header.size());
    const std::string_view path = header.substr(start, entry.name >> 32U);
    if ((entry.flags & kIsForDebugging) != 0 && !path.empty())
      names.insert(file_name_of(std::string(path.substr(0, path.find_last_not_of(' ') + 1))));
  });
  return {names.begin(), names.end()};
}

bool add_offload_binaries(std::string_view section, Images& images) {
  constexpr uint32_t kMagic = 0xad10ff10;
  for (size_t at = 0; (at = skip_padding(section, at)) < section.size();) {
    const auto header = value_at<OffloadBinary>(section, at);
    if (!header || header->magic != kMagic || header->bytes < sizeof *header ||
        header->bytes > section.size() - at) {
      return false;
    }
    const std::string_view bytes = section.substr(at, header->bytes);
    const auto entry = value_at<OffloadEntry>(bytes, header->entry_offset);
    if (!entry) return false;
    images.insert(image_in_offload_binary(bytes, *entry));
    at += header->bytes;
  }
  return true;
}

// The libraries that are linked into an image are built for older GPUs than the program's own code.
void add_gcc_ptx(std::string_view constants, Images& images) {
  constexpr std::string_view kTarget = "\n.target sm_";
  uint32_t newest = 0;
  for (const size_t at : occurrences(constants, kTarget)) {
    uint32_t number = 0;
    std::from_chars(constants.data() + at + kTarget.size(), constants.data() + constants.size(),
                    number);
    newest = std::max(newest, number);
  }
  if (newest > 0)
    images.insert({ImageKind::kGcc, Vendor::kNvidia, fmt::format("sm_{}", newest), true});
}

void add_embedded_elf(std::string_view constants, ImageKind kind, Images& images) {
  for (const size_t at : occurrences(constants, ELFMAG)) {
    if (const auto image = image_in_elf(constants, at, kind)) images.insert(*image);
  }
}

}  // namespace gpuwhy::model
