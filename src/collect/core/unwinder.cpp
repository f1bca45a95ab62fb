#include "collect/core/unwinder.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>

#include "collect/core/arch.hpp"
#include "collect/core/frame_rule.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_stack_end;

namespace gpuwhy::collect {
namespace {

using Kind = FrameRule::Kind;

// A rule and the address that it is for, in one word, so that threads share the cache with no lock.
constexpr unsigned kIndexBits = 14;
struct CachedRule {
  uint64_t tag : arch::kAddressBits - kIndexBits;
  uint64_t kind : 3;
  int64_t cfa_words : 20;
  int64_t fp_words : 8;
};
static_assert(sizeof(CachedRule) == sizeof(uint64_t));

constinit std::array<std::atomic<uint64_t>, 1U << kIndexBits> g_cache{};

FrameRule rule_of(CachedRule cached) {
  return {static_cast<Kind>(cached.kind), int64_t{cached.cfa_words} * 8,
          int64_t{cached.fp_words} * 8};
}

[[gnu::noinline]] FrameRule learn_rule(uint64_t pc, std::atomic<uint64_t>& entry) {
  const FrameRule rule = find_frame_rule(pc);
  CachedRule cached{};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"  // what does not fit is caught below
  cached.tag = pc >> kIndexBits;
  cached.kind = static_cast<uint64_t>(rule.kind);
  cached.cfa_words = rule.cfa_offset / 8;
  cached.fp_words = rule.fp_offset / 8;
#pragma GCC diagnostic pop
  const FrameRule stored = rule_of(cached);
  if (cached.tag == pc >> kIndexBits && stored.cfa_offset == rule.cfa_offset &&
      stored.fp_offset == rule.fp_offset) {
    entry.store(std::bit_cast<uint64_t>(cached), std::memory_order_relaxed);
  }
  return rule;
}

FrameRule rule_at(uint64_t pc) {
  const uint64_t tag = pc >> kIndexBits;
  auto& entry = g_cache[(pc ^ tag) % g_cache.size()];
  const auto cached = std::bit_cast<CachedRule>(entry.load(std::memory_order_relaxed));
  return cached.tag == tag ? rule_of(cached) : learn_rule(pc, entry);
}

// glibc puts a thread's descriptor just above its stack. On a stack of the program's own making
// (a coroutine's, a signal handler's) the bound is loose, and only the tables are trusted.
uint64_t stack_top(uint64_t sp) {
  const auto thread_top = static_cast<uint64_t>(pthread_self());
  const auto main_top = reinterpret_cast<uint64_t>(__libc_stack_end);
  if (sp < thread_top) return thread_top;
  return sp < main_top ? main_top : UINT64_MAX;
}

uint64_t word_at(uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); }
uint64_t plus(uint64_t address, int64_t offset) { return address + static_cast<uint64_t>(offset); }

// Moves to the caller's frame. Every read is checked to lie between the stack pointer and `top`.
bool step(arch::Registers& frame, uint64_t& top) {
  const FrameRule rule = rule_at(frame.pc - 1);  // a call may be its function's last instruction
  const auto on_stack = [&](uint64_t address) { return address >= frame.sp && address < top; };
  uint64_t cfa = plus(frame.sp, rule.cfa_offset);
  uint64_t saved_fp = 0;
  if (rule.kind == Kind::kFromFp) {
    cfa = plus(frame.fp, rule.cfa_offset);
  } else if (rule.kind == Kind::kRealigned) {
    if (!on_stack(plus(frame.fp, rule.cfa_offset))) return false;
    cfa = word_at(plus(frame.fp, rule.cfa_offset));
    saved_fp = frame.fp;
  } else if (rule.kind == Kind::kSignalReturn) {
    frame = arch::interrupted_registers(frame.sp);
    ++frame.pc;  // as if it were a return address
    top = stack_top(frame.sp);
    return true;
  } else if (rule.kind != Kind::kFromSp) {
    return false;
  }
  if (rule.fp_offset != 0) saved_fp = plus(cfa, rule.fp_offset);
  const uint64_t saved_pc = plus(cfa, arch::kReturnAddressOffset);
  if (!on_stack(saved_pc)) return false;
  if (on_stack(saved_fp)) frame.fp = word_at(saved_fp);
  frame.pc = word_at(saved_pc);
  frame.sp = cfa;
  return frame.pc != 0;
}

}  // namespace

[[gnu::noinline]] size_t unwind(std::span<uint64_t> addresses, uint64_t skip_start,
                                uint64_t skip_end) {
  arch::Registers frame = arch::current_registers();
  uint64_t top = stack_top(frame.sp);
  size_t count = 0;
  while (count < addresses.size() && step(frame, top)) {
    if (frame.pc < skip_start || frame.pc >= skip_end) addresses[count++] = frame.pc;
  }
  return count;
}

void forget_frame_rules() {
  for (auto& entry : g_cache) {
    // Reading first leaves untouched pages out of the program's RSS.
    if (entry.load(std::memory_order_relaxed) != 0) entry.store(0, std::memory_order_relaxed);
  }
}

}  // namespace gpuwhy::collect
