// Lets signals reach the program as if gpuwhy were not there, and gpuwhy outlive them to report.
//
// The program shares gpuwhy's process group, so Ctrl-C and a signal to the whole group reach it
// directly. Only a signal sent to gpuwhy alone must be passed on; a second copy would make many
// programs skip their clean-up. The kernel does not say which kind a signal is, so an idle process
// in the same group, the witness, is asked whether it got one too.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>

namespace gpuwhy::launch {

class Signals {
 public:
  // Holds the signals back from gpuwhy until it is destroyed.
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  // Between fork and exec: gives the program the signal state that gpuwhy started with.
  void restore_in_child() const;

  // Returns early with a signal, or with nothing if a child has changed state.
  [[nodiscard]] std::optional<siginfo_t> wait(uint64_t timeout_ns) const;
  void pass_on(const siginfo_t& signal, pid_t program) const;
  // The witness is a child too, and must go before gpuwhy asks whether any is left.
  void dismiss_witness();

 private:
  void start_witness();
  [[nodiscard]] bool reached_whole_group(int signal) const;

  sigset_t held_{};
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  pid_t witness_ = -1;
  int witness_socket_ = -1;
};

}  // namespace gpuwhy::launch
