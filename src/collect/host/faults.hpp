// Records the first segmentation fault of a process that uses a GPU, with its address and stack.
//
// The handler puts the program's own action back and returns. The instruction then faults again,
// and the program handles it, or dies of it, as it would alone. So a runtime that uses such faults
// in its normal work, as Java's and Julia's do, meets the handler only once.
#pragma once

#include <csignal>

namespace gpuwhy::collect::host {

using SetAction = int(int, const struct sigaction*, struct sigaction*);

// `set` is libc's own sigaction. Without this call, nothing is watched.
void allow_watching_faults(SetAction* set);
void watch_faults();

// While one exists, the program's own action for that signal is in place, so that the program can
// read or change it.
class ProgramsAction {
 public:
  explicit ProgramsAction(int signal);
  ProgramsAction(const ProgramsAction&) = delete;
  ProgramsAction& operator=(const ProgramsAction&) = delete;
  ~ProgramsAction();

  void watch_afterwards() { is_watched_ = true; }

 private:
  bool is_locked_;
  bool is_watched_ = false;
  sigset_t mask_{};
};

}  // namespace gpuwhy::collect::host
