#include "collect/markers/markers.hpp"

#include <mutex>
#include <new>
#include <span>

#include "collect/core/fingerprint.hpp"
#include "collect/core/spin_lock.hpp"

namespace gpuwhy::collect::markers {
namespace {

constexpr size_t kBlockBytes = size_t{64} * 1024;

constinit std::array<std::atomic<Name*>, 4096> g_buckets{};
constinit SpinLock g_lock;
constinit std::span<char> g_room;

Name* find(Name* name, std::string_view text) {
  while (name != nullptr && name->string.text != text) name = name->next;
  return name;
}

}  // namespace

Name* intern(std::string_view text) {
  text = {text.data(), std::min(text.size(), format::kMaxTextBytes)};
  auto& bucket = g_buckets[hash_of(text) % g_buckets.size()];
  if (Name* known = find(bucket, text)) return known;

  const std::lock_guard lock(g_lock);
  if (Name* known = find(bucket, text)) return known;
  const size_t bytes = sizeof(Name) + (text.size() / alignof(Name) + 1) * alignof(Name);
  if (g_room.size() < bytes) {
    void* block = allocate_pages(kBlockBytes);
    if (block == nullptr) return nullptr;
    g_room = {static_cast<char*>(block), kBlockBytes};
  }
  char* copy = &g_room[sizeof(Name)];
  std::copy(text.begin(), text.end(), copy);
  bucket = new (g_room.data()) Name{{1, copy}, {copy}, bucket};
  g_room = g_room.subspan(bytes);
  return bucket;
}

void unlock_after_fork() { g_lock.unlock(); }

}  // namespace gpuwhy::collect::markers
