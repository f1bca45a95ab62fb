// Finds the loop in a process's device commands, from a few stretches of them that it keeps.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuwhy::model {

struct Loop {
  std::optional<double> commands_per_iteration;  // if the commands repeat
  uint64_t last_command = 0;                     // when its commonest command was last seen
};

class CommandPattern {
 public:
  // Commands are alike if they have the same symbol. Symbols are small numbers.
  void add(uint32_t thread, uint32_t symbol) {
    if (symbol >= last_seen_.size()) last_seen_.resize(symbol + 1);
    if (count_ % stride_ < kStretchCommands) keep(thread, symbol);
    last_seen_[symbol] = ++count_;
  }

  // The loop that ran from after command `first` up to `last`, counting from 1.
  [[nodiscard]] Loop loop_between(uint64_t first, uint64_t last) const;
  // Whether a command from the middle of that range runs mostly after it. The range is then the
  // first steps of a longer loop, however many other commands those have.
  [[nodiscard]] bool is_start_of_longer_loop(uint64_t first, uint64_t last) const;
  // Whether the same mix of commands was already running so many commands before that range.
  [[nodiscard]] bool was_running(uint64_t first, uint64_t last, uint64_t earlier) const;

 private:
  friend struct Stored;

  static constexpr uint64_t kStretchCommands = 4096;
  static constexpr size_t kMaxStretches = 32;

  struct Entry {
    uint32_t thread;
    uint32_t symbol;
  };

  void keep(uint32_t thread, uint32_t symbol);
  [[nodiscard]] std::vector<Entry> entries_between(uint64_t first, uint64_t last) const;

  uint64_t count_ = 0;
  uint64_t stride_ = kStretchCommands;  // stretch i starts after i × stride commands
  std::vector<std::vector<Entry>> stretches_;
  std::vector<uint64_t> last_seen_;
};

}  // namespace gpuwhy::model
