#include "model/host/sample_log.hpp"

#include <random>

#include "model/symbols/stack_traits.hpp"

namespace gpuwhy::model {
namespace {

// With 6,000 samples left after thinning, a share of the time is accurate to 1.3 percentage points,
// with 95% confidence.
constexpr std::array<size_t, 3> kMostSamples = {8192, 8192, 2048};
constexpr size_t kMostSamplesBack = 64;  // how far back to look for a thread's latest sample
constexpr uint64_t kLongestSampleUs = uint64_t{1}
                                      << 36U;  // a damaged record must not overflow a sum

}  // namespace

SampleLog::SampleLog(Process& process, Live& live, StackTable& stacks, const Beats& beats)
    : samples_(process.samples),
      pid_(process.pid),
      whole_(live),
      live_(live.host),
      stacks_(stacks),
      beats_(beats) {}

SampleLog::Kind SampleLog::kind_of(const HostSample& sample) const {
  if (sample.beat != BeatId::kNone || sample.thread == pid_) return kOfLeader;
  return sample.is_blocked() ? kOfBlockedHelper : kOfHelper;
}

void SampleLog::note_thread(const Caller& caller) {
  samples_.gpu_threads.insert(last_thread_ = caller.thread);
}

void SampleLog::add(const format::HostSample& record, StackId stack) {
  if (!whole_.spans.in_view || whole_.time_ns > whole_.exit_ns) return;
  if (counts_ == decltype(counts_){}) {
    for (const HostSample& sample : samples_.all) ++counts_.at(kind_of(sample));
  }
  const auto& lanes = whole_.definitions.lanes;
  const auto lane =
      std::ranges::find_if(lanes, [&](auto& each) { return each.thread == record.tid; });
  const bool leads = lane != lanes.end() && samples_.gpu_threads.contains(record.tid);
  stacks_.hold(stack);
  const Kind kind = kind_of(samples_.all.emplace_back(HostSample{
      .time_ns = whole_.time_ns,
      .duration_ns = std::min(record.duration_us, kLongestSampleUs) * 1000,
      .thread = record.tid,
      .stack = stack,
      .activity = std::min(record.activity, ThreadActivity::kBlocked),
      .api = record.is_in_api_call ? ApiState::kInCall : ApiState::kOutside,
      .beat = leads
                  ? beats_.latest(static_cast<uint32_t>(lane - lanes.begin()), &Walks::of_commands)
                  : BeatId::kNone,
      .quiet_ns = whole_.time_ns - std::min(whole_.time_ns, live_.last_ns),
      .follows_wait = live_.has_waited,
      .gap_ns = UINT64_MAX,
      .is_in_collection = record.is_in_collection}));
  if (++counts_.at(kind) < kMostSamples.at(kind)) return;
  while (4 * counts_.at(kind) > 3 * kMostSamples.at(kind)) thin(kind);
}

void SampleLog::note_call(const Caller& caller, ApiState state) {
  if (state == ApiState::kInWait) {
    end_gap(caller);
    live_.has_waited = true;
    const auto recent =
        std::span(samples_.all).last(std::min(samples_.all.size(), kMostSamplesBack));
    const auto own = std::find_if(recent.rbegin(), recent.rend(),
                                  [&](auto& each) { return each.thread == caller.thread; });
    if (own != recent.rend()) own->waited_ns += std::min(caller.call_ns, kLongestSampleUs * 1000);
  }
  for (auto sample = samples_.all.rbegin();
       sample != samples_.all.rend() && sample->time_ns > caller.start_ns(); ++sample) {
    if (sample->thread == caller.thread && std::exchange(sample->api, state) == state) break;
  }
}

// Merges the pairs that are not much longer than the mean pair.
void SampleLog::thin(Kind kind) {
  uint64_t total_ns = 0;
  for (const HostSample& sample : samples_.all)
    total_ns += kind_of(sample) == kind ? sample.duration_ns : 0;
  const uint64_t longest_ns = 9 * (total_ns / counts_.at(kind)) / 4 + 9;
  std::mt19937_64 random(total_ns);
  HostSample* earlier = nullptr;
  for (HostSample& sample : samples_.all) {
    if (kind_of(sample) != kind) continue;
    if (earlier == nullptr || earlier->duration_ns + sample.duration_ns > longest_ns) {
      earlier = &sample;
      continue;
    }
    const uint64_t both_ns = earlier->duration_ns + sample.duration_ns;
    const bool keeps_earlier = random() % std::max<uint64_t>(both_ns, 1) < earlier->duration_ns;
    (keeps_earlier ? *earlier : sample).duration_ns = both_ns;
    (keeps_earlier ? *earlier : sample).waited_ns = earlier->waited_ns + sample.waited_ns;
    HostSample& dropped = keeps_earlier ? sample : *earlier;
    stacks_.release(dropped.stack);
    dropped.time_ns = UINT64_MAX;
    --counts_.at(kind);
    earlier = nullptr;
  }
  std::erase_if(samples_.all,
                [](const HostSample& sample) { return sample.time_ns == UINT64_MAX; });
}

void SampleLog::start_afresh() {
  for (const HostSample& sample : std::exchange(samples_.all, {})) stacks_.release(sample.stack);
  counts_ = {};
}

void SampleLog::finish() {
  for (HostSample& sample : samples_.all) {
    if (stacks_[sample.stack].is_called_by_loader)
      sample.asker = stacks_.from_outermost(sample.stack, is_data_loader);
  }
}

}  // namespace gpuwhy::model
