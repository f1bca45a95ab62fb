// The whole state of a ProcessBuilder, as a file beside its recording. Going on from it gives the
// Process that playing every record would, so the launcher can drop the records before it. Only the
// split of the time can differ, where a command's times come thousands of commands late.
#pragma once

#include <filesystem>
#include <string>

#include "format/reader.hpp"

namespace gpuwhy::model {

class ProcessBuilder;
class StackTable;

std::filesystem::path checkpoint_path_of(std::filesystem::path recording);
std::filesystem::path checkpoint_path_of(std::filesystem::path recording, uint64_t region);

class Checkpoint {
 public:
  // Gives the bytes of the file. The builder's view must have nothing but that `iteration`, and
  // perhaps a region.
  // Throws Error if they would be too many to read back.
  static std::string of(ProcessBuilder& builder, const StackTable& stacks,
                        const format::Positions& positions, const std::string& iteration);

  // These two throw Error if it is damaged.
  explicit Checkpoint(const std::filesystem::path& path);
  // Takes a builder that has been played nothing.
  void restore(ProcessBuilder& builder, StackTable& stacks) const;

  [[nodiscard]] const format::Positions& positions() const { return positions_; }
  [[nodiscard]] const std::string& iteration() const { return iteration_; }

 private:
  std::filesystem::path path_;
  format::Positions positions_;
  std::string iteration_;
  std::string state_;
};

// Both have the same stacks and view.
void copy_state(ProcessBuilder& from, ProcessBuilder& to);

}  // namespace gpuwhy::model
