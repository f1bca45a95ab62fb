#include "collect/openmp/declared.hpp"

#include <span>

namespace gpuwhy::collect::openmp {
namespace {

struct LlvmImages {
  int32_t count;
  const void* images;
  const uint64_t* entries;
  const uint64_t* entries_end;
};

// From Clang 20 an entry starts with a word of zeros, and has its fields in other places.
constexpr DeclaredTable::Layout kGccPairs{.words = 2, .address = 0, .size = 1};
constexpr DeclaredTable::Layout kLlvmEntries{.words = 4, .address = 0, .size = 2, .flags = 3};
constexpr DeclaredTable::Layout kLlvm20Entries{
    .words = 7, .address = 2, .size = 4, .flags = 1, .flags_shift = 32};

constexpr uint64_t kLlvmLink = 0x1;  // such a variable is mapped like any other
constexpr uint64_t kLlvmRequires = 0x10;
constexpr uint64_t kUnifiedSharedMemory = 0x8;
constexpr uint64_t kGccLink = uint64_t{1} << 63U;

uint64_t flags_in(const uint64_t* entry, const DeclaredTable::Layout& layout) {
  return layout.flags != 0 ? entry[layout.flags] >> layout.flags_shift & UINT32_MAX : 0;
}

bool any_entry(const DeclaredTable& table, const auto& holds) {
  for (size_t at = 0; table.layout != nullptr && at + table.layout->words <= table.words.size();
       at += table.layout->words) {
    if (holds(&table.words[at], *table.layout)) return true;
  }
  return false;
}

}  // namespace

void note_gcc_variables(Client& client, void* const* const* table) {
  client.declared = {
      {reinterpret_cast<const uint64_t*>(table[2]), reinterpret_cast<const uint64_t*>(table[3])},
      &kGccPairs};
}

void note_llvm_entries(Client& client, const void* images) {
  const auto& [count, all, entries, entries_end] = *static_cast<const LlvmImages*>(images);
  if (entries == entries_end) return;
  constexpr uint64_t kVersion1 = 1;
  const bool is_new = entries[0] == 0 && (entries[1] & UINT16_MAX) == kVersion1;
  client.declared = {{entries, entries_end}, is_new ? &kLlvm20Entries : &kLlvmEntries};
  client.shares_memory = any_entry(client.declared, [&](const uint64_t* entry, const auto& layout) {
    const uint64_t data = is_new ? entry[layout.size + 1] : entry[layout.flags] >> 32U;
    return (flags_in(entry, layout) & kLlvmRequires) != 0 && (data & kUnifiedSharedMemory) != 0;
  });
}

uint8_t declared_flag(const void* address) {
  const auto holds = [&](const uint64_t* entry, const DeclaredTable::Layout& layout) {
    const uint64_t size = entry[layout.size];
    return reinterpret_cast<uint64_t>(address) - entry[layout.address] < size &&
           (size & kGccLink) == 0 && (flags_in(entry, layout) & kLlvmLink) == 0;
  };
  return any_entry(Client::at(address).declared, holds) ? format::TargetMap::kDeclared : 0;
}

}  // namespace gpuwhy::collect::openmp
