#include "launch/attach/boot.hpp"

#include <cstddef>

static_assert(offsetof(gpuwhy::launch::Boot, state) == 104 &&
              offsetof(gpuwhy::launch::Boot, error) == 144);

asm(R"(
  .pushsection .rodata
  .intel_syntax noprefix
gpuwhy_boot_start:
  push rbx
  push r12
  push r13
  mov rbx, rdi
  call [rbx]                    # errno_location
  mov r12, rax
  mov r13d, [r12]
  cmp qword ptr [rbx + 8], 0
  jne .Lboot_make_thread
  mov rdi, rbx
  call .Lboot_load
  jmp .Lboot_return
.Lboot_make_thread:
  lea rdi, [rbx + 120]          # thread
  xor esi, esi
  lea rdx, [rip + .Lboot_thread]
  mov rcx, rbx
  call [rbx + 8]                # pthread_create
  test eax, eax
  jz .Lboot_return
  mov qword ptr [rbx + 104], 2  # state = kNoThread
.Lboot_return:
  mov [r12], r13d
  pop r13
  pop r12
  pop rbx
  ret

.Lboot_load:
  push rbx
  mov rbx, rdi
  mov rdi, [rbx + 72]           # library
  mov rsi, [rbx + 64]           # dlopen_flags
  call [rbx + 32]               # dlopen
  test rax, rax
  jz .Lboot_failed
  mov rdi, rax
  mov rsi, [rbx + 80]           # function
  call [rbx + 40]               # dlsym
  test rax, rax
  jz .Lboot_failed
  mov rdi, [rbx + 88]           # request
  call rax
  jmp .Lboot_copy
.Lboot_failed:
  mov rax, [rbx + 72]           # with no dlerror, the error is the library's name
  cmp qword ptr [rbx + 48], 0
  je .Lboot_copy
  call [rbx + 48]               # dlerror
.Lboot_copy:
  xor ecx, ecx
  test rax, rax
  jz .Lboot_answer
.Lboot_next_byte:
  mov dl, [rax + rcx]
  mov [rbx + rcx + 144], dl     # error
  inc ecx
  test dl, dl
  jz .Lboot_answer
  cmp ecx, 511
  jb .Lboot_next_byte
.Lboot_answer:
  mov qword ptr [rbx + 104], 1  # state = kAnswered
  pop rbx
  ret

.Lboot_thread:
  push rbx
  push r12
  push rax
  mov rbx, rdi
  call [rbx + 16]               # pthread_self
  mov rdi, rax
  call [rbx + 24]               # pthread_detach
  mov rdi, rbx
  call .Lboot_load
  mov r12d, 1000                # If gpuwhy has been killed, these pages stay.
.Lboot_wait:
  cmp qword ptr [rbx + 112], 0  # may_unmap
  jne .Lboot_unmap
  mov eax, 35                   # nanosleep
  lea rdi, [rbx + 128]          # nap
  xor esi, esi
  syscall
  dec r12d
  jnz .Lboot_wait
  pop rax
  pop r12
  pop rbx
  ret
.Lboot_unmap:
  mov rdi, rbx
  mov rsi, [rbx + 96]           # mapped_bytes
  mov rcx, [rbx + 56]           # munmap, which returns in place of this
  pop rax
  pop r12
  pop rbx
  jmp rcx
gpuwhy_boot_end:
  .att_syntax
  .popsection
)");
// NOLINTBEGIN(*-avoid-c-arrays)
extern "C" [[gnu::visibility("hidden")]] const char gpuwhy_boot_start[];
extern "C" [[gnu::visibility("hidden")]] const char gpuwhy_boot_end[];
// NOLINTEND(*-avoid-c-arrays)

namespace gpuwhy::launch {

std::string_view boot_code() { return {+gpuwhy_boot_start, +gpuwhy_boot_end}; }

}  // namespace gpuwhy::launch
