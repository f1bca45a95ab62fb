#include "model/track/work_log.hpp"

#include <bit>

namespace gpuwhy::model {

// Large transfers are always timed and small ones are not, so each size is estimated apart.
WorkLog::Key WorkLog::key_of(CommandKind kind, NameId kernel, uint64_t bytes) {
  return {kind, kind == CommandKind::kKernel ? static_cast<uint32_t>(kernel)
                                             : static_cast<uint32_t>(std::bit_width(bytes))};
}

uint32_t WorkLog::count(CommandKind kind, NameId kernel, uint64_t bytes, const Caller& caller) {
  const bool is_kernel = kind == CommandKind::kKernel;
  const Key key = key_of(kind, kernel, bytes);
  const auto [entry, added] = source_ids_.try_emplace({caller.stack, key}, sources_.size());
  if (added) {
    const auto [work, is_new_work] = work_ids_.try_emplace(key, process_.work.size());
    if (is_new_work) {
      process_.work.push_back(
          {kind, caller.function.api, is_kernel ? objects_.text_of(kernel) : ""});
    }
    const auto symbol = symbols_.try_emplace(
        {stacks_[caller.stack].source_hash, key_of(kind, kernel, 0)}, symbols_.size());
    sources_.push_back({caller.stack, work->second, symbol.first->second});
  }
  Source& source = sources_[entry->second];
  ++source.calls;
  ++process_.work[source.work].calls;
  process_.work[source.work].bytes += bytes;

  Epoch& now = process_.history.now();
  if (is_kernel) ++now.launches;
  if (kind != CommandKind::kOther) {
    ++now.commands;
    process_.pattern.add(caller.thread, source.symbol);
  }
  return entry->second;
}

std::optional<uint32_t> WorkLog::work_of(CommandKind kind, NameId kernel, uint64_t bytes) const {
  const auto work = work_ids_.find(key_of(kind, kernel, bytes));
  return work != work_ids_.end() ? std::optional(work->second) : std::nullopt;
}

uint64_t WorkLog::launches_of(NameId kernel) const {
  const auto work = work_of(CommandKind::kKernel, kernel, 0);
  return work ? process_.work[*work].calls : 0;
}

uint64_t WorkLog::launches_of(NameId kernel, StackId stack) const {
  const auto source = source_ids_.find({stack, key_of(CommandKind::kKernel, kernel, 0)});
  return source != source_ids_.end() ? sources_[source->second].calls : 0;
}

}  // namespace gpuwhy::model
