#include "model/command_pattern.hpp"

#include <algorithm>
#include <map>

namespace gpuwhy::model {
namespace {

constexpr size_t kMinRepeats = 3;
// Allows for the odd progress check or file dump in a loop.
constexpr double kMaxMismatchShare = 0.15;

// A longer period must halve the mismatches to win, since any multiple of the period fits as well.
std::optional<size_t> period_of(const std::vector<uint32_t>& symbols) {
  std::optional<size_t> best;
  auto to_beat = static_cast<size_t>(kMaxMismatchShare * static_cast<double>(symbols.size())) + 1;
  for (size_t period = 1; period * kMinRepeats <= symbols.size() && to_beat > 0; ++period) {
    size_t mismatches = 0;
    for (size_t i = period; i < symbols.size() && mismatches < to_beat; ++i) {
      mismatches += symbols[i] != symbols[i - period] ? 1 : 0;
    }
    if (mismatches < to_beat) {
      best = period;
      to_beat = mismatches / 2;
    }
  }
  return best;
}

// The commonest key, and how often it occurs.
template <class Items>
std::pair<uint32_t, size_t> commonest(const Items& items, const auto& key_of) {
  std::map<uint32_t, size_t> counts;
  for (const auto& item : items) ++counts[key_of(item)];
  return *std::max_element(counts.begin(), counts.end(),
                           [](const auto& a, const auto& b) { return a.second < b.second; });
}

uint32_t busiest_thread(const auto& entries) {
  return commonest(entries, [](const auto& entry) { return entry.thread; }).first;
}

// Those that occur in each third of the sequence.
std::vector<uint32_t> recurring_in(const std::vector<uint32_t>& symbols) {
  constexpr unsigned kAllThirds = 0b111;
  std::map<uint32_t, unsigned> thirds;
  for (size_t i = 0; i < symbols.size(); ++i) thirds[symbols[i]] |= 1U << (3 * i / symbols.size());
  std::vector<uint32_t> recurring;
  for (const auto& [symbol, seen_in] : thirds) {
    if (seen_in == kAllThirds) recurring.push_back(symbol);
  }
  return recurring;
}

}  // namespace

void CommandPattern::keep(uint32_t thread, uint32_t symbol) {
  if (count_ % stride_ == 0) {
    if (stretches_.size() == kMaxStretches) {
      for (size_t i = 1; i < kMaxStretches / 2; ++i) stretches_[i] = std::move(stretches_[2 * i]);
      stretches_.resize(kMaxStretches / 2);
      stride_ *= 2;
    }
    stretches_.emplace_back();
  }
  stretches_.back().push_back({thread, symbol});
}

// From the stretch that has most of that range; the latest of equals.
std::vector<CommandPattern::Entry> CommandPattern::entries_between(uint64_t first,
                                                                   uint64_t last) const {
  std::vector<Entry> best;
  for (size_t i = 0; i < stretches_.size(); ++i) {
    const auto& stretch = stretches_[i];
    const uint64_t start = i * stride_;
    const uint64_t from = std::min(first - std::min(first, start), stretch.size());
    const uint64_t to = std::min(last - std::min(last, start), stretch.size());
    if (to > from && to - from >= best.size()) {
      best.assign(stretch.data() + from, stretch.data() + to);
    }
  }
  return best;
}

Loop CommandPattern::loop_between(uint64_t first, uint64_t last) const {
  const uint64_t margin = (last - first) / 16;  // leaves out set-up and clean-up
  const std::vector<Entry> entries = entries_between(first + margin, last - margin);
  if (entries.empty()) return {.last_command = count_};

  // Threads interleave at random, so the period is that of the busiest one.
  const uint32_t thread = busiest_thread(entries);
  std::vector<uint32_t> symbols;
  for (const Entry& entry : entries) {
    if (entry.thread == thread) symbols.push_back(entry.symbol);
  }
  const auto [anchor, anchors_in_thread] =
      commonest(symbols, [](uint32_t symbol) { return symbol; });
  Loop loop{.last_command = last_seen_[anchor]};
  // The commonest may be one that only fills a pool, while the rest of the loop goes on.
  for (const uint32_t symbol : recurring_in(symbols)) {
    loop.last_command = std::max(loop.last_command, last_seen_[symbol]);
  }
  if (const auto period = period_of(symbols)) {
    const auto anchors =
        std::count_if(entries.begin(), entries.end(),
                      [id = anchor](const Entry& entry) { return entry.symbol == id; });
    const double periods_in_thread =
        static_cast<double>(symbols.size()) / static_cast<double>(*period);
    const double periods =
        periods_in_thread * static_cast<double>(anchors) / static_cast<double>(anchors_in_thread);
    loop.commands_per_iteration = static_cast<double>(entries.size()) / periods;
  }
  return loop;
}

bool CommandPattern::was_running(uint64_t first, uint64_t last, uint64_t earlier) const {
  if (earlier > first) return false;
  const auto shares_between = [&](uint64_t from, uint64_t to) {
    const std::vector<Entry> entries = entries_between(from, to);
    std::map<uint32_t, double> shares;
    for (const Entry& entry : entries)
      shares[entry.symbol] += 1 / static_cast<double>(entries.size());
    return shares;
  };
  auto before = shares_between(first - earlier, first - earlier / 2);
  double in_common = 0;
  for (const auto& [symbol, share] : shares_between(first, last)) {
    in_common += std::min(share, before[symbol]);
  }
  return in_common >= 1 - kMaxMismatchShare;
}

bool CommandPattern::is_start_of_longer_loop(uint64_t first, uint64_t last) const {
  constexpr double kMinLaterRuns = 8;
  constexpr double kMinLaterRatio = 1.5;
  const uint64_t margin = (last - first) / 4;
  const std::vector<Entry> entries = entries_between(first + margin, last - margin);
  if (entries.empty()) return false;

  // Another thread's loop may well outlast this one.
  const uint32_t thread = busiest_thread(entries);
  struct Runs {
    double within = 0;  // an estimate
    double later = 0;   // at least
  };
  std::map<uint32_t, Runs> runs;
  const double weight = static_cast<double>(last - first) / static_cast<double>(entries.size());
  for (const Entry& entry : entries) {
    if (entry.thread == thread) runs[entry.symbol].within += weight;
  }
  for (size_t i = 0; i < stretches_.size(); ++i) {
    for (uint64_t j = last - std::min(last, i * stride_); j < stretches_[i].size(); ++j) {
      const Entry& entry = stretches_[i][j];
      const auto found = runs.find(entry.symbol);
      if (entry.thread == thread && found != runs.end()) ++found->second.later;
    }
  }
  return std::any_of(runs.begin(), runs.end(), [&](const auto& symbol) {
    return symbol.second.later >= std::max(kMinLaterRuns, kMinLaterRatio * symbol.second.within);
  });
}

}  // namespace gpuwhy::model
