#include "model/track/uploads.hpp"

#include <utility>

namespace gpuwhy::model {
namespace {

constexpr size_t kMostRemembered = 65536;

}  // namespace

Uploads::Place Uploads::place_of(Handle memory, uint64_t offset) const {
  return objects_.is_buffer_handle(memory)
             ? Place{memory, offset}
             : Place{Handle::kNone, format::address_of(memory) + offset};
}

void Uploads::forget(Place place, uint64_t bytes) {
  auto first = contents_.lower_bound(place);
  if (first != contents_.begin()) {
    const auto& [before, content] = *std::prev(first);
    if (before.first == place.first && place.second - before.second < content.bytes) --first;
  }
  contents_.erase(
      first, contents_.lower_bound({place.first, place.second + std::min(bytes, ~place.second)}));
}

// Only an upload says where in a buffer it goes.
void Uploads::forget(Handle memory, uint64_t bytes) {
  if (contents_.empty() || memory == Handle::kNone) return;
  const Place place = place_of(memory, 0);
  forget(place, place.first != Handle::kNone ? UINT64_MAX : bytes);
}

void Uploads::note(const Transfer& transfer) {
  if (const auto last = std::exchange(undescribed_, std::nullopt)) forget(last->to, last->bytes);
  switch (log_.work_of(transfer.source).kind) {
    case CommandKind::kKernel:
    case CommandKind::kOther: break;
    case CommandKind::kHostToDevice: undescribed_ = transfer; break;
    case CommandKind::kDeviceToDevice:
    case CommandKind::kFill: forget(transfer.to, transfer.bytes); break;
    default:  // What the program reads back or maps, something has written.
      forget(transfer.from, transfer.bytes);
      if (being_read_into_.size() >= kMostRemembered) being_read_into_.clear();
      if (!transfer.blocks) being_read_into_.insert(transfer.to);
  }
}

void Uploads::add(const format::Upload& record) {
  // A read that is still to finish may change the bytes before they are sent.
  if (!undescribed_ || being_read_into_.contains(undescribed_->from)) return;
  const Transfer transfer = *std::exchange(undescribed_, std::nullopt);
  const Place place = place_of(transfer.to, record.offset);
  const Content content{transfer.bytes, record, objects_.writers_of(transfer.to)};
  const auto last = contents_.find(place);
  if (last != contents_.end() && last->second.hashes.sample_hash == record.sample_hash &&
      log_.work_of(transfer.source).is_shown) {
    RepeatedUploads& site = repeats_[transfer.source];
    const bool are_whole = record.whole_hash != 0 && last->second.hashes.whole_hash != 0;
    if (are_whole && record.whole_hash != last->second.hashes.whole_hash) {
      ++site.found_changed;
    } else {
      ++site.repeats;
      site.bytes += transfer.bytes;
      site.found_same += are_whole ? 1 : 0;
      site.after_writer += content.writers > last->second.writers ? 1 : 0;
    }
  }
  forget(place, transfer.bytes);
  if (contents_.size() >= kMostRemembered) contents_.clear();
  contents_[place] = content;
}

void Uploads::finish() {
  for (auto& [source, repeats] : repeats_) {
    const CommandSite& site = log_.sources()[source].site;
    repeats.stack = site.stack;
    repeats.time_ns =
        (site.device_ns > 0 ? site.device_ns : site.call_ns) / site.calls * repeats.repeats;
    profile_.uploads.push_back(repeats);
  }
}

}  // namespace gpuwhy::model
