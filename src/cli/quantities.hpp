// Times and sizes as a user types them. Each gives nothing for text that is not one.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuwhy::cli {

// 2.5, 500ms, 10m, 1h
std::optional<uint64_t> parse_time_ns(std::string_view text);
// 500M, 1.5GB, 2GiB, in either case. Only the last is binary.
std::optional<uint64_t> parse_size_bytes(std::string_view text);
std::optional<uint64_t> parse_count(std::string_view text);
// 10% gives 0.1.
std::optional<double> parse_share(std::string_view text);

}  // namespace gpuwhy::cli
