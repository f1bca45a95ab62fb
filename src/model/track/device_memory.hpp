// Follows memory that is allocated at once and reached by pointer, as CUDA's is: blocks from the
// driver, and the tensors inside those that PyTorch caches.
#pragma once

#include <map>
#include <vector>

#include "model/track/containers.hpp"
#include "model/track/objects.hpp"

namespace gpuwhy::model {

class DeviceMemory {
 public:
  DeviceMemory(Process& process, const StackTable& stacks, Objects& objects, DeviceLines& lines)
      : process_(process), stacks_(stacks), objects_(objects), lines_(lines) {}

  void allocate(const format::DeviceAlloc& record, const Caller& caller);
  // Gives the kind of the block, if there was one.
  std::optional<MemoryKind> free(const format::DeviceFree& record, const Caller& caller);
  void retain(Handle physical);
  void map(const format::DeviceMap& record, const Caller& caller);
  void end_context(Handle context) { ended_contexts_.push_back(context); }
  void use(const format::Operation& operation, uint64_t time_ns);
  void note_launch(uint64_t local_bytes) { local_bytes_ = std::max(local_bytes_, local_bytes); }
  void add(const format::CardState& record);
  void add(const format::CardUser& record, std::vector<std::string> command);
  void finish();

  [[nodiscard]] bool is_device_pointer(Handle pointer);
  [[nodiscard]] bool is_known_pointer(Handle pointer) {
    return blocks_.around(format::address_of(pointer)) != nullptr;
  }
  [[nodiscard]] bool saw_tensors() const { return saw_tensors_; }
  // In card_account.cpp. Gives nothing unless the driver has said how that card stands.
  [[nodiscard]] std::optional<CardAccount> account_for(const format::Failure& failure,
                                                       const Caller& caller);

 private:
  friend struct Stored;

  struct Level {
    uint64_t until_ns;
    uint64_t bytes;
  };
  struct Card {
    uint64_t live_bytes = 0;  // PyTorch's tensors count here, and not its reserves
    uint64_t peak_bytes = 0;
    std::vector<Level> peaks;  // falling: each is the highest level from its time until now
    std::optional<format::CardState> state;
    uint64_t used_at_start_bytes = 0;
    std::vector<CardUser> users;
  };
  struct PoolBytes {
    int64_t reserved = 0;
    int64_t used = 0;
    PoolUse peak;
  };

  void count(const DeviceBlock& block, int64_t bytes, uint64_t time_ns);
  void release(DeviceBlock& block, const Caller& caller);
  void bury_ended_contexts(const Caller& caller);
  void touch(DeviceBlock& block, uint64_t pointer, uint64_t bytes, uint64_t time_ns);
  void note_kernel_use(DeviceBlock& block);
  void settle_use(const DeviceBlock& block);

  Process& process_;
  const StackTable& stacks_;
  Objects& objects_;
  DeviceLines& lines_;
  DeviceBlocks blocks_;
  Containers containers_{stacks_, blocks_};
  std::map<uint32_t, Card> cards_;
  std::map<Pool, PoolBytes> pools_;
  std::vector<Handle> ended_contexts_;
  uint64_t opaque_commands_ = 0;
  uint64_t local_bytes_ = 0;  // the most for each thread of any kernel so far
  bool saw_tensors_ = false;
};

}  // namespace gpuwhy::model
