// usage: recorder_stress [WAVES]
// Waves of threads record through the real recorder, while another thread reads the recording and
// hands its chunks back as --keep does. Every record must be read once, in its thread's order.
//
// It is a program of its own since a process has one recorder. scripts/sanitize runs it under
// ThreadSanitizer.
#include <map>
#include <mutex>
#include <thread>

#include "collect/core/handle_map.hpp"
#include "collect/heap/address_set.hpp"
#include "format/environment.hpp"
#include "format/recycler.hpp"
#include "support/scratch_folder.hpp"

namespace gpuwhy::collect {
namespace {

constexpr uint64_t kThreads = 16;
constexpr uint64_t kBlocks = 3000;  // of each thread
constexpr uint64_t kLiveBlocks = 200;

AddressSet g_addresses;
SpinLock g_handles_lock;
HandleMap<uint64_t> g_handles;

void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "recorder_stress: it does not hold that %s\n", what);
  abort();
}

// The blocks of different threads are neighbours, so they share shards and bytes of the filter.
uint64_t address_of(uint64_t thread, uint64_t block) {
  return 16 * (1 + block * kThreads + thread % kThreads);
}

void allocate(uint64_t thread, uint64_t block) {
  const uint64_t address = address_of(thread, block);
  {
    Recorder recorder;
    require(recorder && g_addresses.insert(address), "a thread can record");
    const format::StackSlot stack = recorder.stack();
    recorder.write(now_ns(), format::HostAlloc{format::Handle{address}, block, thread, stack});
  }
  const std::lock_guard lock(g_handles_lock);
  g_handles.set(reinterpret_cast<void*>(address), block);
}

void release(uint64_t thread, uint64_t block) {
  const uint64_t address = address_of(thread, block);
  require(g_addresses.may_contain(address) && g_addresses.erase(address), "no address is lost");
  record_now(format::HostFree{format::Handle{address}});
  const std::lock_guard lock(g_handles_lock);
  const uint64_t* found = g_handles.find(reinterpret_cast<void*>(address));
  require(found != nullptr && *found == block, "no handle is lost");
  g_handles.erase(reinterpret_cast<void*>(address));
}

void work(uint64_t thread) {
  for (uint64_t block = 0; block < kBlocks + kLiveBlocks; ++block) {
    if (block < kBlocks) allocate(thread, block);
    if (block >= kLiveBlocks) release(thread, block - kLiveBlocks);
    if (block == thread) Lane::note_code_unloaded();
  }
}

class Keeper {
 public:
  Keeper() { require(recycler_.attach(recording_path()), "the recording opens"); }

  // A chunk that is being taken again may be listed half rewritten, and is then read next time.
  void catch_up() {
    format::Reader reader(recording_path(), positions_);
    if (reader.is_cut()) return;
    reader.expect_more();
    reader.play(*this);
    positions_ = reader.positions();
    recycler_.drop_before(positions_);
  }

  void operator()(const format::Origin& /*origin*/, const format::HostAlloc& record) {
    require(record.bytes == blocks_[record.sampled_bytes]++, "a thread's records come in order");
  }
  void operator()(const format::Origin& /*origin*/, const format::HostFree& /*record*/) {
    ++frees_;
  }
  void operator()(const format::Origin& /*origin*/, const auto& /*record*/) {}

  void check(uint64_t threads) const {
    for (const auto& entry : blocks_) require(entry.second == kBlocks, "every block is read");
    require(blocks_.size() == threads && frees_ == threads * kBlocks, "every free is read");
    require(recycler_.header().dropped_records == 0, "no record is dropped");
    require(recycler_.header().lane_count <= kThreads + 1, "lanes are used again");
    printf("%lu threads, %lu records, in a file of %lu bytes\n", threads, 2 * frees_,
           recycler_.header().reserved_bytes);
  }

 private:
  format::Recycler recycler_;
  format::Positions positions_;
  std::map<uint64_t, uint64_t> blocks_;  // by thread
  uint64_t frees_ = 0;
};

void stress(uint64_t waves) {
  const test::ScratchFolder folder;
  setenv(format::kFolderVariable, folder.path().c_str(), 1);
  start_recording();
  Keeper keeper;
  std::atomic<bool> done = false;
  std::thread reader([&] {
    while (!done) keeper.catch_up();
  });
  // Each starts as the one in its place has ended, while the others go on.
  std::array<std::jthread, kThreads> threads;
  for (uint64_t thread = 0; thread < waves * kThreads; ++thread) {
    threads[thread % kThreads] = {};
    threads[thread % kThreads] = std::jthread(work, thread);
  }
  threads = {};
  done = true;
  reader.join();
  keeper.catch_up();
  keeper.check(waves * kThreads);
}

}  // namespace
}  // namespace gpuwhy::collect

int main(int argc, char** argv) try {
  gpuwhy::collect::stress(argc > 1 ? std::stoul(argv[1]) : 20);
  return 0;
} catch (const std::exception& error) {
  fprintf(stderr, "recorder_stress: %s\n", error.what());
  return 1;
}
