#include "collect/core/page_protection.hpp"

#include <sys/mman.h>

#include <cinttypes>
#include <cstdio>
#include <memory>
#include <optional>

#include "collect/core/arch.hpp"

namespace gpuwhy::collect {
namespace {

std::optional<int> protection_of(uint64_t address) {
  const auto close = [](FILE* file) { fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> maps(fopen("/proc/thread-self/maps", "re"));
  uint64_t start = 0;
  uint64_t end = 0;
  std::array<char, 5> mode{};
  while (maps &&
         fscanf(maps.get(), "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &start, &end, mode.data()) == 3) {
    if (address < start || address >= end) continue;
    return PROT_READ | (mode[1] == 'w' ? PROT_WRITE : 0) | (mode[2] == 'x' ? PROT_EXEC : 0);
  }
  return std::nullopt;
}

}  // namespace

TemporarilyWritable::TemporarilyWritable(void* address, size_t bytes) {
  const auto start = reinterpret_cast<uint64_t>(address);
  uint64_t page = start & ~(arch::kPageBytes - 1);
  for (Page& changed : changed_) {
    if (page >= start + bytes) break;
    void* pointer = reinterpret_cast<void*>(page);
    const auto protection = protection_of(page);
    if (protection && (*protection & PROT_WRITE) == 0) {
      changed = {pointer, *protection};
      writable_ &= mprotect(pointer, arch::kPageBytes, *protection | PROT_WRITE) == 0;
    }
    writable_ &= protection.has_value();
    page += arch::kPageBytes;
  }
  writable_ &= page >= start + bytes;
}

TemporarilyWritable::~TemporarilyWritable() {
  for (const Page& page : changed_) {
    if (page.address != nullptr) mprotect(page.address, arch::kPageBytes, page.protection);
  }
}

}  // namespace gpuwhy::collect
