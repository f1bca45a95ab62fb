// The subcommands. Each returns the exit status, and throws Error for the user to read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/environment.hpp"

namespace gpuwhy::cli {

inline constexpr int kFindingStatus = 1;
inline constexpr int kUsageStatus = 2;
inline constexpr int kRunFailureStatus = 125;  // as `env` and `timeout` have it

// Severities and finding ids.
using FailOn = std::vector<std::string>;

struct RunOptions {
  std::vector<std::string> command;
  std::optional<std::filesystem::path> output;
  launch::Settings settings;
  FailOn fail_on;
  bool quiet = false;
};
int run(const RunOptions& options);

enum class Format : uint8_t { kText, kJson, kCsv };

struct ReportOptions {
  std::vector<std::string> folders;
  Format format = Format::kText;
  bool all = false;
  FailOn fail_on;
};
int show_report(const ReportOptions& options);

struct InspectOptions {
  std::vector<std::string> paths;
  Format format = Format::kText;
  bool all = false;
};
int inspect(const InspectOptions& options);

int explain(const std::string& id);

}  // namespace gpuwhy::cli
