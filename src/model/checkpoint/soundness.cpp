// What each tracker takes for granted of its own state. The fuzz target `checkpoint` finds what is
// missing here, and `records` what is asked wrongly.
#include "model/checkpoint/soundness.hpp"

#include <set>

#include "format/error.hpp"
#include "model/checkpoint/fields.hpp"

namespace gpuwhy::model {

class Stored::Soundness {
 public:
  explicit Soundness(const ProcessBuilder& builder) : builder_(builder) {}

  void check() const {
    check_all(builder_, process_, builder_.timeline_, builder_.scope_, builder_.host_,
              builder_.lines_, builder_.objects_, builder_.memory_, builder_.log_, builder_.pace_,
              builder_.uploads_, builder_.queues_, builder_.failures_, builder_.streams_,
              builder_.constructs_);
    if (const auto& before = builder_.before_gap_) check_all(before->history, before->pattern);
  }

 private:
  void check_all(const auto&... parts) const { (check(parts), ...); }

  static void require(bool holds) {
    if (!holds) throw Error("it is damaged");
  }
  // Each takes an index, an optional one, a list of them or a map to them.
  template <class Indexes>
  static void require_in(const auto& table, const Indexes& indexes) {
    if constexpr (std::is_scalar_v<Indexes>) {
      require(static_cast<size_t>(indexes) < table.size());
    } else if constexpr (requires { indexes.has_value(); }) {
      if (indexes) require_in(table, *indexes);
    } else if constexpr (requires { typename Indexes::mapped_type; }) {
      for (const auto& entry : indexes) require_in(table, entry.second);
    } else {
      for (const auto& index : indexes) require_in(table, index);
    }
  }
  void holding(const auto& ids) const { require_in(process_.history.holdings(), ids); }
  void work(const auto& ids) const { require_in(process_.work, ids); }
  void range(const auto& ids) const { require_in(process_.profile.ranges, ids); }
  void context(const auto& ids) const { require_in(builder_.scope_.contexts_, ids); }
  void line(const auto& ids) const { require_in(builder_.lines_.entries_, ids); }
  void name(const auto& ids) const { require_in(builder_.objects_.names_, ids); }
  void buffer(const auto& ids) const { require_in(builder_.objects_.buffers_, ids); }
  void source(const auto& ids) const { require_in(builder_.log_.sources_, ids); }

  void check(const ProcessBuilder& builder) const {
    require(!process_.functions.empty());
    require_in(process_.functions, builder.functions_);
    require(builder.backward_lane_ <= builder.lanes_.size());
    for (const auto& lane : builder.lanes_) {
      require_in(process_.functions, lane.function);
      source(lane.source);
    }
  }

  void check(const Process& process) const {
    check_all(process.history, process.pattern);
    for (const ConstructRuns& runs : process.constructs) {
      require_in(process.setups, runs.setup);
      work(runs.kernels);
    }
    for (const CommandSite& site : process.profile.sites) work(site.work);
  }

  static void check(const History& history) {
    require(!history.epochs_.empty());
    require_in(history.holdings_, history.ids_);
    require_in(history.holdings_, history.free_ids_);
    require(history.free_ids_.size() <= history.holdings_.size());
    for (const Holding& held : history.holdings_) {
      require_in(history.holdings_, held.viewed);
      require(!held.viewed || held.kind != ObjectKind::kNone);
      uint32_t next_epoch = 0;
      for (const Level& level : held.levels) {
        require_in(history.epochs_, level.epoch);
        require(level.epoch >= std::exchange(next_epoch, level.epoch + 1));
      }
    }
  }

  static void check(const CommandPattern& pattern) {
    const uint64_t stride = pattern.stride_;
    require(stride >= CommandPattern::kStretchCommands && stride <= UINT64_MAX / 64);
    require(pattern.stretches_.size() <= CommandPattern::kMaxStretches &&
            pattern.stretches_.size() == (pattern.count_ + stride - 1) / stride &&
            pattern.count_ <= CommandPattern::kMaxStretches * stride);
    for (const auto& stretch : pattern.stretches_) {
      for (const auto& entry : stretch) require_in(pattern.last_seen_, entry.symbol);
    }
  }

  void check(const Timeline& timeline) const {
    require_in(process_.profile.gaps, timeline.open_gaps_);
    auto edges = timeline.edges_;
    std::stable_sort(edges.begin(), edges.end(),
                     [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
    std::multiset<uint32_t> open(timeline.open_gaps_.begin(), timeline.open_gaps_.end());
    for (const auto& edge : edges) {
      require_in(timeline.open_, edge.activity);
      if (edge.activity != Timeline::Activity::kGap) continue;
      require_in(process_.profile.gaps, edge.gap);
      edge.opens ? static_cast<void>(open.insert(edge.gap))
                 : require(!open.extract(edge.gap).empty());
    }
  }

  void check(const Scope& scope) const {
    context(ContextId::kOutOfView);
    context(scope.context_ids_);
    range(scope.contexts_);
    range(scope.range_ids_);
    for (const auto& lane : scope.lanes_) {
      context(lane.context);
      for (const auto& open : lane.pushed) range(open.range);
    }
    require(scope.version_ <= UINT64_MAX / 2);
    std::set<uint64_t> started;
    for (const auto& [version, open] : scope.started_) {
      range(open.range);
      require(version < scope.version_);
      started.insert(version);
    }
    for (const auto& entry : scope.started_ids_) require(started.erase(entry.second) == 1);
  }

  void check(const HostMemory& host) const {
    const auto check_blocks = [&](const auto& blocks) {
      for (const auto& entry : blocks) holding(entry.second.holding);
    };
    check_blocks(host.small_);
    check_blocks(host.large_);
    check_blocks(host.mappings_);
    check_blocks(host.resizing_);
  }

  void check(const DeviceLines& lines) const { line(lines.by_site_); }

  void check(const Objects& objects) const {
    name(NameId::kNone);
    name(objects.name_ids_);
    for (const auto& entry : objects.kernels_) name(entry.second.name);
    for (const auto& [handle, object] : objects.objects_) {
      holding(object.holding);
      name(object.name);
      buffer(object.buffer);
      for (const auto& argument : object.arguments) {
        if (argument.generation != 0) buffer(argument.id);
      }
    }
    for (const auto& entry : objects.events_) holding(entry.second.holding);
    for (const auto& entry : objects.mappings_) require(!entry.second.empty());
    holding(objects.mappings_);
    buffer(objects.shared_memory_);
    buffer(objects.free_buffers_);
    for (const auto& each : objects.buffers_) {
      holding(each.holding);
      line(each.line);
    }
  }

  void check(const DeviceMemory& memory) const {
    const DeviceBlocks& blocks = memory.blocks_;
    require(blocks.added_ <= UINT64_MAX / 2);
    for (const auto& [id, block] : blocks.blocks_) {
      holding(block.holding);
      line(block.line);
      require(block.id == id && static_cast<uint64_t>(id) <= blocks.added_);
      require(!block.given_to_kernel || block.last_use_ns);
      require(block.kind != MemoryKind::kTensor ||
              (block.pool == Pool::kPyTorch && memory.saw_tensors_));
    }
    const auto live = [&](BlockId id) {
      require(blocks.find(id) != nullptr);
      return blocks.find(id);
    };
    for (size_t space = 0; space < blocks.indexes_.size(); ++space) {
      for (const auto& [address, id] : blocks.indexes_[space]) {
        require(live(id)->address == address && DeviceBlocks::space_of(live(id)->kind) == space);
      }
    }
    std::set<BlockId> listed;
    for (const auto& [bytes, id] : memory.containers_.library_storage_) {
      require(live(id)->bytes == bytes && listed.insert(id).second);
    }
    for (const auto& entry : memory.containers_.grown_) live(entry.first);
  }

  void check(const WorkLog& log) const {
    source(log.source_ids_);
    work(log.work_ids_);
    require_in(log.symbols_, log.symbols_);
    for (const WorkLog::Source& each : log.sources_) {
      work(each.site.work);
      context(each.context);
      require_in(log.symbols_, each.symbol);
      require(each.site.calls > 0 && each.site.calls <= UINT64_MAX / 2);
    }
  }

  void check(const Pace& pace) const {
    require_in(process_.profile.gaps, pace.gap_ids_);
    for (const auto& lane : pace.lanes_) {
      context(lane.longest_context);
      source(lane.round_sources);
      require(lane.gaps.empty() || lane.last_stack);
      for (const auto& gap : lane.gaps) context(gap.context);
    }
    for (const auto& [stack, rounds] : pace.rounds_) {
      for (const auto& entry : rounds.commands) source(entry.first);
    }
  }

  void check(const Uploads& uploads) const {
    if (uploads.undescribed_) source(uploads.undescribed_->source);
    for (const auto& entry : uploads.repeats_) source(entry.first);
  }

  void check(const Queues& queues) const {
    for (const auto& [handle, queue] : queues.queues_) {
      buffer(queue.buffers);
      uint32_t held = 0;
      for (const auto& command : queue.commands) {
        if (command.source != Queues::Pending::kFinished) source(command.source);
        const uint32_t end = command.buffers_end - queue.buffers_dropped;
        require(end >= std::exchange(held, end));
      }
      require(held == queue.buffers.size());
      for (const auto& entry : queue.awaiting_times) source(entry.second.source);
    }
  }

  void check(const Failures& failures) const {
    const size_t groups = process_.failures.size();
    require(failures.groups_.size() == groups && failures.snapshots_.size() == groups &&
            failures.roots_.size() == groups);
    const auto group = [&](const auto& ids) { require_in(process_.failures, ids); };
    group(failures.groups_);
    group(failures.roots_);
    group(failures.last_to_fail_making_);
    group(failures.device_fault_);
    for (const auto& shortage : failures.shortages_) group(shortage.group);
    for (const auto& [site, shortages] : failures.pool_shortages_) {
      for (const auto& shortage : shortages) group(shortage.group);
    }
  }

  void check(const Streams& streams) const {
    for (const auto& entry : streams.awaited_) work(entry.first);
    for (const auto& entry : streams.calls_) source(entry.second.first.source);
  }

  void check(const Constructs& constructs) const {
    const auto row = [&](const auto& ids) { require_in(process_.constructs, ids); };
    row(constructs.rows_);
    require_in(process_.setups, constructs.setups_);
    for (const auto& [index, lane] : constructs.lanes_) {
      row(lane.refused_row);
      require(!lane.refused_row || process_.constructs[*lane.refused_row].stack != StackId::kEmpty);
      for (const auto& data : lane.data) row(data.row);
      for (const auto& open : lane.open) {
        context(open.context);
        work(open.work.kernels);
      }
    }
    for (const auto& [place, block] : constructs.data_.blocks_) {
      holding(block.holding);
      if (block.holding) line(block.line);
    }
  }

  const ProcessBuilder& builder_;
  const Process& process_ = builder_.process_;
};

void check_soundness(const ProcessBuilder& builder) { Stored::Soundness(builder).check(); }

}  // namespace gpuwhy::model
