// Borrows a thread of another process with ptrace, so that gpuwhy may die at any moment.
//
// The thread is never sent a signal. Before it is given anything to call, its whole state is put on
// its stack in the form of a signal's frame, and the call returns to sigreturn. So if it is let go
// half-way, it finishes the call and goes on where it was.
#pragma once

#include <sys/user.h>

#include <initializer_list>

#include "launch/attach/target.hpp"

namespace gpuwhy::launch {

// The kernel lets go of all that a thread traces when that thread ends, even of one that has yet to
// stop. So use these on a thread that then ends.
class TracedThread {
 public:
  TracedThread(const Target& target, uint32_t id) : target_(target), id_(id) {}
  TracedThread(const TracedThread&) = delete;
  TracedThread& operator=(const TracedThread&) = delete;
  ~TracedThread();

  // Gives 0 or an errno, which is EAGAIN if it did not stop, or had a signal to take.
  int stop();
  [[nodiscard]] const user_regs_struct& registers() const { return own_; }
  [[nodiscard]] uint64_t blocked_signals() const { return blocked_; }
  // The system call in which it was blocked, if it was.
  [[nodiscard]] std::optional<long> interrupted_call() const;

  // `sigreturn` is the address of code that makes that call. False if its stack has no room.
  bool save_state(uint64_t sigreturn);
  // Each of the rest gives false, or nothing, if the thread has had to be let go.
  // `function` is one of libc's that makes a single call. The thread stays stopped before that
  // returns.
  std::optional<uint64_t> make_system_call(uint64_t function,
                                           std::initializer_list<uint64_t> arguments);
  // It is the last: the thread is then as it was.
  bool call(uint64_t function, uint64_t argument);

 private:
  bool await_stop();
  bool run_until(const auto& has_arrived);
  bool start(uint64_t function, user_regs_struct registers);
  [[nodiscard]] user_regs_struct resuming(bool keeps_restart) const;

  const Target& target_;
  uint32_t id_;
  bool is_stopped_ = false;
  int stop_code_ = 0;
  user_regs_struct own_{};
  user_regs_struct now_{};
  uint64_t blocked_ = 0;
  std::string vector_state_;
  uint64_t frame_ = 0;
};

}  // namespace gpuwhy::launch
