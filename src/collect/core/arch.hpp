// Everything in gpuwhy that is specific to the processor.
#pragma once

#include <ucontext.h>

#include <cstdint>

#ifndef __x86_64__
#error "gpuwhy runs on x86-64. A port starts with this file."
#endif

namespace gpuwhy::collect::arch {

inline constexpr uint64_t kPageBytes = 4096;
inline constexpr unsigned kAddressBits = 47;

// DWARF's register numbers.
inline constexpr uint64_t kFramePointer = 6;
inline constexpr uint64_t kStackPointer = 7;
inline constexpr uint64_t kReturnAddress = 16;

// From a frame's canonical address to the return address in it.
inline constexpr int64_t kReturnAddressOffset = -8;

struct Registers {
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
};

[[gnu::always_inline]] inline Registers current_registers() {
  Registers now{};
  asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
               : "=r"(now.pc), "=r"(now.sp), "=r"(now.fp));
  return now;
}

// What a signal interrupted, given the stack pointer in the trampoline that its handler returns to.
inline Registers interrupted_registers(uint64_t sp) {
  const auto& saved = reinterpret_cast<const ucontext_t*>(sp)->uc_mcontext.gregs;
  return {static_cast<uint64_t>(saved[REG_RIP]), static_cast<uint64_t>(saved[REG_RSP]),
          static_cast<uint64_t>(saved[REG_RBP])};
}

inline uint64_t cycles() { return __builtin_ia32_rdtsc(); }
// How the kernel names its clock source when that is this counter.
inline constexpr const char* kCycleClockSource = "tsc\n";

inline void pause() { __builtin_ia32_pause(); }

// The version of `dlsym` that every glibc for this processor has.
inline constexpr const char* kOldestGlibc = "GLIBC_2.2.5";

// Calls a function, variadic or not, with these words as its arguments. There must be six at least.
extern "C" void gpuwhy_call_with(void* function, const uint64_t* words, uint64_t count);

}  // namespace gpuwhy::collect::arch

// clang-format off
#define GPUWHY_DEFINE_CALL_WITH()                               \
  asm(".pushsection .text\n"                                    \
      ".globl gpuwhy_call_with\n"                               \
      ".hidden gpuwhy_call_with\n"                              \
      ".type gpuwhy_call_with, @function\n"                     \
      "gpuwhy_call_with:\n"                                     \
      ".cfi_startproc\n"                                        \
      "push %rbp\n .cfi_def_cfa_offset 16\n"                    \
      ".cfi_offset %rbp, -16\n"                                 \
      "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"           \
      "mov %rdi, %r11\n"                                        \
      "test $1, %dl\n jz 1f\n push %rax\n" /* to align */       \
      "1: push -8(%rsi,%rdx,8)\n dec %rdx\n jnz 1b\n"           \
      "pop %rdi\n pop %rsi\n pop %rdx\n"                        \
      "pop %rcx\n pop %r8\n pop %r9\n"                          \
      "xor %eax, %eax\n"                                        \
      "call *%r11\n"                                            \
      "leave\n .cfi_def_cfa %rsp, 8\n"                          \
      "ret\n"                                                   \
      ".cfi_endproc\n"                                          \
      ".size gpuwhy_call_with, .-gpuwhy_call_with\n"            \
      ".popsection")
// clang-format on

// Exports the two-argument function `name`, which asks `router` where to go and jumps there. The
// target sees the original caller's return address, which C++ cannot promise.
// clang-format off
#define GPUWHY_DEFINE_TRAMPOLINE(name, router)                  \
  asm(".pushsection .text\n"                                    \
      ".globl " #name "\n"                                      \
      ".type " #name ", @function\n"                            \
      #name ":\n"                                               \
      ".cfi_startproc\n"                                        \
      "endbr64\n"                                               \
      "push %rdi\n .cfi_adjust_cfa_offset 8\n"                  \
      "push %rsi\n .cfi_adjust_cfa_offset 8\n"                  \
      "sub $8, %rsp\n .cfi_adjust_cfa_offset 8\n"               \
      "call " #router "\n"                                      \
      "add $8, %rsp\n .cfi_adjust_cfa_offset -8\n"              \
      "pop %rsi\n .cfi_adjust_cfa_offset -8\n"                  \
      "pop %rdi\n .cfi_adjust_cfa_offset -8\n"                  \
      "jmp *%rax\n"                                             \
      ".cfi_endproc\n"                                          \
      ".size " #name ", .-" #name "\n"                          \
      ".popsection")
// clang-format on
