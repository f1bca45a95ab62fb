#include "model/memory/device_lines.hpp"

#include <algorithm>

namespace gpuwhy::model {
namespace {

bool holds_tensors(const DeviceLine& line) {
  return line.is_reserve && line.pool == Pool::kPyTorch;
}
bool counts_as_in_use(const DeviceLine& line) { return !line.on_host && !holds_tensors(line); }

uint64_t sort_of(const DeviceLine& line) {
  return 4 * static_cast<uint64_t>(line.pool) + (line.is_reserve ? 2 : 0) + (line.on_host ? 1 : 0);
}

}  // namespace

DeviceLines::DeviceLines(Live::Lines& live, const StackTable& stacks)
    : stacks_(stacks), live_(live) {
  for (uint32_t id = 0; id < live.all.size(); ++id) {
    const DeviceLine& line = live.all[id].line;
    by_site_.try_emplace({stacks[line.stack].site_key(), sort_of(line)}, LineId{id});
  }
}

LineId DeviceLines::line_for(const DeviceLine& kind) {
  const uint64_t sort = sort_of(kind);
  const auto [known, is_new_stack] =
      by_stack_.try_emplace(sort << 32U | static_cast<uint32_t>(kind.stack));
  if (is_new_stack) {
    const auto [site, is_new_site] = by_site_.try_emplace({stacks_[kind.stack].site_key(), sort},
                                                          static_cast<LineId>(live_.all.size()));
    if (is_new_site) live_.all.push_back({kind});
    known->second = site->second;
  }
  return known->second;
}

// Updates bytes_at_peak lazily: a line that has not changed since the last peak still holds what it
// held then.
void DeviceLines::catch_up(Entry& entry) const {
  if (std::exchange(entry.peaks_seen, live_.peaks) != live_.peaks)
    entry.line.bytes_at_peak = entry.bytes;
}

void DeviceLines::change_tensors(const DeviceLine& line, StackId stack, uint64_t added,
                                 uint64_t freed) {
  if (line.pool != Pool::kPyTorch || !counts_as_in_use(line)) return;
  Live::Tensors& tensors = live_.tensors[stack];
  if (std::exchange(tensors.peaks_seen, live_.peaks) != live_.peaks)
    tensors.bytes_at_peak = tensors.bytes;
  tensors.bytes += added - std::min(freed, tensors.bytes);
}

TensorBytes DeviceLines::tensors_at_peak() const {
  TensorBytes held;
  for (const auto& [stack, tensors] : live_.tensors) {
    const uint64_t bytes =
        tensors.peaks_seen != live_.peaks ? tensors.bytes : tensors.bytes_at_peak;
    if (bytes > 0) held[stack] = bytes;
  }
  return held;
}

void DeviceLines::allocate(LineId id, StackId stack, uint64_t bytes, uint64_t time_ns,
                           uint64_t call_ns) {
  Entry& changed = entry(id);
  DeviceLine& line = changed.line;
  catch_up(changed);
  change_tensors(line, stack, bytes, 0);
  if (line.allocations++ == 0) changed.first_ns = time_ns - std::min(time_ns, call_ns);
  line.active_ns = time_ns - changed.first_ns;
  line.allocate_ns += call_ns;
  line.peak_bytes = std::max(line.peak_bytes, changed.bytes += bytes);
  line.peak_blocks = std::max(line.peak_blocks, ++changed.blocks);
  if (bytes > changed.largest_block_bytes) {
    changed.largest_block_bytes = bytes;
    line.stack = stack;
  }
  if (counts_as_in_use(line)) live_.bytes += bytes;
  if (live_.bytes > live_.peak_bytes) {
    live_.peak_bytes = live_.bytes;
    ++live_.peaks;
  }
}

void DeviceLines::free(LineId id, StackId stack, uint64_t bytes, uint64_t call_ns) {
  Entry& changed = entry(id);
  DeviceLine& line = changed.line;
  catch_up(changed);
  change_tensors(line, stack, 0, bytes);
  changed.bytes -= bytes;
  --changed.blocks;
  line.least_free_ns = line.frees++ == 0 ? call_ns : std::min(line.least_free_ns, call_ns);
  if (counts_as_in_use(line)) live_.bytes -= bytes;
}

std::vector<DeviceLine> DeviceLines::finish(bool saw_tensors) const {
  std::vector<DeviceLine> lines;
  for (Entry last : live_.all) {
    catch_up(last);
    if (!saw_tensors || !holds_tensors(last.line)) lines.push_back(std::move(last.line));
  }
  std::ranges::stable_sort(
      lines, [](const auto& a, const auto& b) { return a.peak_bytes > b.peak_bytes; });
  return lines;
}

std::vector<DeviceLine> DeviceLines::refills() const {
  std::vector<DeviceLine> pools;
  for (const Entry& entry : live_.all) {
    const DeviceLine& line = entry.line;
    if (!line.is_reserve || line.frees == 0) continue;
    const auto sum = std::ranges::find(pools, line.pool, &DeviceLine::pool);
    if (sum == pools.end()) {
      pools.push_back(line);
      continue;
    }
    if (2 * line.frees > sum->frees) sum->stack = line.stack;
    for (uint64_t DeviceLine::*field :
         {&DeviceLine::peak_bytes, &DeviceLine::peak_blocks, &DeviceLine::allocations,
          &DeviceLine::frees, &DeviceLine::allocate_ns})
      (*sum).*field += line.*field;
    sum->least_free_ns = std::min(sum->least_free_ns, line.least_free_ns);
    sum->active_ns = std::max(sum->active_ns, line.active_ns);
  }
  return pools;
}

}  // namespace gpuwhy::model
