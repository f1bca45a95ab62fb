// What the times taken so far say about how many more are needed.
//
// A steady kernel's total is known from a few launches, and one whose duration varies needs
// thousands. So each time that comes in is set against its kernel's mean, and the share of commands
// to time follows the spread. It falls as launches add up, and with it the cost.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace gpuwhy::collect {

// Why a command should be timed, whatever the rate.
enum class Interest : uint8_t {
  kUsual,
  kThisOne,  // a kernel's first launches, a long kernel, a large transfer
  kNewWork,  // and some of those after it
};

class KernelWatch {
 public:
  // Kernels that share a slot only have more of their launches timed, or fewer of their first.
  enum class Slot : uint16_t { kNone };
  static constexpr unsigned kSlotBits = 12;
  static Slot slot_of(uint64_t kernel) {
    return static_cast<Slot>(
        std::max<uint64_t>(1, kernel * 0x9e3779b97f4a7c15U >> (64 - kSlotBits)));
  }

  // Threads that race may lose a count, which is cheaper than a lock.
  Interest note_launch(Slot slot) {
    Kernel& kernel = kernels_[static_cast<size_t>(slot)];
    const uint64_t before = kernel.launches.load(std::memory_order_relaxed);
    kernel.launches.store(before + 1, std::memory_order_relaxed);
    if (before == 0) return Interest::kNewWork;
    return before < kFirstLaunches || kernel.mean_ns.load(std::memory_order_relaxed) >= kLongNs
               ? Interest::kThisOne
               : Interest::kUsual;
  }
  void note_time(Slot slot, uint64_t duration_ns);
  [[nodiscard]] float share_to_time() const { return share_.load(std::memory_order_relaxed); }

  // The next launch counts as its first.
  void forget(Slot slot) { kernels_[static_cast<size_t>(slot)].launches = 0; }
  void forget_all();

 private:
  static constexpr uint64_t kFirstLaunches = 8;
  static constexpr float kLongNs = 2e6;  // timing it by itself costs a hundredth

  struct Kernel {
    std::atomic<uint64_t> launches;
    std::atomic<float> mean_ns;
    std::atomic<uint32_t> times;
  };

  std::array<Kernel, size_t{1} << kSlotBits> kernels_{};
  std::atomic<float> share_{0};
};

extern constinit KernelWatch g_kernel_watch;

}  // namespace gpuwhy::collect
