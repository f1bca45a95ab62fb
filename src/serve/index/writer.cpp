#include "serve/index/writer.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <span>

#include "format/atomic_file.hpp"
#include "report/lanes.hpp"
#include "report/text_finding.hpp"
#include "report/views.hpp"
#include "serve/index/grouping.hpp"

namespace gpuwhy::serve {
namespace {

using report::Json;

class Output {
 public:
  explicit Output(const std::filesystem::path& path) : path_(path), file_(path) { check(); }

  // Gives its offset.
  uint64_t add(std::string_view bytes) {
    constexpr size_t kWriteBytes = size_t{1} << 20U;
    const uint64_t offset = file_.appended_bytes() + unwritten_.size();
    unwritten_ += bytes;
    if (unwritten_.size() >= kWriteBytes) flush();
    return offset;
  }
  template <class Entry>
  uint64_t add(std::span<const Entry> entries) {
    return add({reinterpret_cast<const char*>(entries.data()), entries.size_bytes()});
  }
  Json add_document(const Json& json) {
    const std::string text = report::compact_text_of(json);
    return {add(text), text.size()};
  }

  void finish(const Json& contents) {
    const uint64_t bytes = add_document(contents)[1];
    add(std::span(&bytes, 1));
    flush();
    if (!file_.commit()) check();
  }

 private:
  void flush() {
    file_.append(unwritten_);
    unwritten_.clear();
    check();
  }
  void check() const {
    if (file_.error() == 0) return;
    throw Error(fmt::format("cannot write {}: {}", path_.string(), strerror(file_.error())));
  }

  std::filesystem::path path_;
  format::AtomicFile file_;
  std::string unwritten_;
};

template <class Entry>
class ArrayWriter {
 public:
  void add(Output& output, const Entry& entry) {
    ++size_;
    unwritten_.push_back(entry);
    if (unwritten_.size() == kChunksTogether * kChunkEntries) flush(output);
  }
  [[nodiscard]] uint64_t size() const { return size_; }

  // Gives the offset of the list of its chunks, and its size.
  Json finish(Output& output) {
    if (!unwritten_.empty()) flush(output);
    return {output.add(std::span<const uint64_t>(offsets_)), size_};
  }

 private:
  void flush(Output& output) {
    const uint64_t offset = output.add(std::span<const Entry>(unwritten_));
    for (size_t first = 0; first < unwritten_.size(); first += kChunkEntries) {
      offsets_.push_back(offset + first * sizeof(Entry));
    }
    unwritten_.clear();
  }

  // A view reads up to this many in a row. Side by side, they take one seek on a cold disk.
  static constexpr size_t kChunksTogether = 128;

  std::vector<Entry> unwritten_;
  std::vector<uint64_t> offsets_;
  uint64_t size_ = 0;
};

class TrackWriter {
 public:
  explicit TrackWriter(Output& output) : output_(output) {}

  void add(const Slice& slice) {
    Tally& tally = open_tallies_[static_cast<uint32_t>(slice.label)];
    ++tally.events;
    tally.total_ns += slice.end_ns - slice.start_ns;
    tally.bytes += slice.bytes;
    slices_.add(output_, slice);
    if (slices_.size() % kSegmentEvents == 0) end_segment();
    raise(0, Node::of(slice));
  }

  Json finish() {
    end_segment();
    Json levels = Json::array();
    // The top is the first level that is less than a batch.
    for (size_t level = 0; level < levels_.size() && levels_[level].nodes.size() > 0; ++level) {
      close(level);
      levels.push_back(levels_[level].nodes.finish(output_));
    }
    return {{"slices", slices_.finish(output_)},
            {"tallies", tallies_.finish(output_)},
            {"levels", levels}};
  }
  [[nodiscard]] uint64_t events() const { return slices_.size(); }

 private:
  struct Level {
    Grouping open;
    ArrayWriter<Node> nodes;
  };

  void raise(size_t level, const Node& part) {  // NOLINT(misc-no-recursion): once for each level
    if (level == levels_.size()) levels_.emplace_back();
    levels_[level].open.add(part);
    if (levels_[level].open.is_full()) close(level);
  }
  void close(size_t level) {  // NOLINT(misc-no-recursion)
    for (const Node& node : levels_[level].open.take()) {
      levels_[level].nodes.add(output_, node);
      raise(level + 1, node);
    }
  }

  void end_segment() {
    for (auto& [label, tally] : open_tallies_) {
      tally.segment = static_cast<uint32_t>((slices_.size() - 1) / kSegmentEvents);
      tally.label = label;
      tallies_.add(output_, tally);
    }
    open_tallies_.clear();
  }

  Output& output_;
  ArrayWriter<Slice> slices_;
  ArrayWriter<Tally> tallies_;
  std::vector<Level> levels_;
  std::map<uint32_t, Tally> open_tallies_;
};

class IndexWriter : public report::EventSink {
 public:
  explicit IndexWriter(const std::filesystem::path& path) : output_(path) {}

  void define(const report::Label& label) override {
    if (labels_.size() > kMaxLabel) throw Error("the result has too many names for a timeline");
    const bool is_kernel = label.kind == report::EventKind::kKernel;
    labels_.push_back(
        {{"kind", name_of(label.kind)},
         {"name", is_kernel ? report::short_name(label.name) : label.name},
         {"place", label.line > 0
                       ? fmt::format("{}:{}", model::file_name_of(label.file), label.line)
                       : ""}});
  }
  void add(const model::Process& /*process*/, const report::Event& event) override {
    lanes_.add(event);
  }
  void end_process() override {
    lanes_.end_process();
    for (TrackWriter& track : open_) {
      events_.push_back(track.events());
      tracks_.push_back(track.finish());
    }
    open_.clear();
  }

  void finish(const report::StreamedRun& streamed, const std::string& stamp) {
    const model::Run& run = streamed.run;
    Json shown = Json::array();
    for (size_t i = 0; i < tracks_.size(); ++i) {
      const report::Track& track = lanes_.tracks()[i];
      const size_t process = streamed.processes[track.process];
      tracks_[i].update({{"process", process}, {"sort", track.group.sort}});
      shown.push_back({{"process", process},
                       {"sort", track.group.sort_text()},
                       {"owner", track.group.owner_text(report::thread_text(run.processes[process],
                                                                            track.group.owner))},
                       {"order",
                        {track.group.is_on_device() ? 1 : 0, track.group.owner, track.group.sort,
                         track.group.depth, track.lane}},
                       {"events", events_[i]}});
    }
    const report::Summary summary = report::summarize(run);
    const auto is_running = [](const auto& p) { return p.ending == model::Ending::kRunning; };
    output_.finish(
        {{"stamp", stamp},
         {"is_live", std::any_of(run.processes.begin(), run.processes.end(), is_running)},
         {"overview", output_.add_document(report::overview_of(summary))},
         {"timeline", output_.add_document({{"tracks", shown}, {"labels", labels_}})},
         {"memory", report::array_of(run.processes,
                                     [&](const model::Process& process) {
                                       return output_.add_document(report::memory_of(run, process));
                                     })},
         {"names", report::array_of(labels_, [](const Json& label) { return label["name"]; })},
         {"places", report::array_of(labels_, [](const Json& label) { return label["place"]; })},
         {"tracks", tracks_}});
  }

 private:
  void place(uint32_t track, const report::Event& event) {
    const size_t index = track - tracks_.size();
    if (index == open_.size()) open_.emplace_back(output_);
    open_[index].add({event.start_ns, event.end_ns, event.enqueue_ns, event.label & kMaxLabel,
                      event.failed, std::min(event.bytes, kMaxBytes) & kMaxBytes});
  }

  Output output_;
  Json labels_ = Json::array();
  Json tracks_ = Json::array();  // those of the processes that have ended
  std::vector<uint64_t> events_;
  std::deque<TrackWriter> open_;
  report::Lanes lanes_{[this](uint32_t track, const report::Event& event) { place(track, event); }};
};

}  // namespace

void write_index(const model::ResultFolder& folder, const std::filesystem::path& path,
                 const std::string& stamp, const model::ProgressCallback& on_progress) {
  IndexWriter writer(path);
  writer.finish(report::stream_events({folder}, writer, on_progress), stamp);
}

}  // namespace gpuwhy::serve
