#include "fuzz/script.hpp"

#include <nlohmann/json.hpp>
#include <random>

#include "format/checksum.hpp"
#include "format/layout.hpp"
#include "format/records.hpp"

namespace gpuwhy::fuzz {
namespace {

constexpr size_t kLanes = 3;
constexpr size_t kMaxPlayedSteps = 3000;
constexpr uint64_t kModuleBytes = 0x100;

struct Place {
  std::string_view module;
  const char* function;
  const char* file;
};
// One for each ready stack. The program's main function calls each.
constexpr std::array<Place, kReadyStacks> kPlaces = {{
    {"/gone/app", "main", "/gone/app.cpp"},
    {"/gone/app", "step", "/gone/app.cpp"},
    {"/gone/app", "load", "/gone/app.cpp"},
    {"/gone/app", "__omp_offloading_1_2_step_l4", "/gone/app.cpp"},
    {"/gone/app", "thrust::vector_base<int>::resize()", "/gone/thrust/vector_base.inl"},
    {"/gone/libpocl.so", "", ""},
    {"/gone/libc10_cuda.so", "", ""},
    {"/gone/libvendor.so", "fetch", ""},
}};

struct Step {
  uint8_t tag;
  std::string body;
};

std::vector<Step> steps_of(std::string_view script) {
  std::vector<Step> steps;
  while (script.size() >= 2) {
    const std::string_view body = script.substr(2, static_cast<uint8_t>(script[1]) & kMaxBodyBytes);
    steps.push_back({static_cast<uint8_t>(script[0]), std::string(body)});
    script.remove_prefix(2 + body.size());
  }
  return steps;
}

size_t byte_of(const Step& step, size_t index) {
  return index < step.body.size() ? static_cast<uint8_t>(step.body[index]) : 0;
}

std::vector<const Step*> unrolled(const std::vector<Step>& steps) {
  std::vector<const Step*> played;
  for (const Step& step : steps) {
    if (step.tag != kRepeat) played.push_back(&step);
    const size_t period = step.tag == kRepeat ? std::min(byte_of(step, 0), played.size()) : 0;
    for (size_t left = period * byte_of(step, 1); left > 0 && played.size() < kMaxPlayedSteps;
         --left) {
      played.push_back(played[played.size() - period]);
    }
  }
  return played;
}

ScriptWriter lane_with_ready_stacks() {
  ScriptWriter lane;
  for (uint32_t index = 0; index < kReadyStacks; ++index) {
    const uint64_t start = (index + 1) * kModuleBytes;
    lane.add(format::Module{start, kModuleBytes, start, kPlaces[index].module});
    const std::array return_addresses = {start + index + 1, kModuleBytes + 1};
    lane.add(format::Stack{format::StackSlot{index + 1}, return_addresses});
  }
  return lane;
}

// Padded to whole blocks.
void append(std::string& file, const auto& header, std::string_view rest = {}) {
  file.append(reinterpret_cast<const char*>(&header), sizeof header).append(rest);
  file.resize((file.size() + format::kBlockBytes - 1) / format::kBlockBytes * format::kBlockBytes);
}

}  // namespace

std::string recording_of(std::string_view script) {
  static const ScriptWriter ready = lane_with_ready_stacks();
  std::vector lanes(kLanes, ready);
  size_t current = 0;
  size_t used = 1;
  const std::vector<Step> steps = steps_of(script);
  for (const Step* step : unrolled(steps)) {
    if (step->tag == kSwitchLane) {
      current = byte_of(*step, 0) % kLanes;
      used = std::max(used, current + 1);
    } else if (lanes[current].script().size() < format::kMaxChunkBytes - format::kBlockBytes) {
      lanes[current].add_step(step->tag, step->body);
    }
  }
  std::string file;
  format::FileHeader header{.magic = format::kFileMagic,
                            .version = format::kVersion,
                            .pid = 2,
                            .start_unix_ns = kStartUnixNs};
  header.checksum = format::checksum_of(header);
  append(file, header);
  for (uint32_t lane = 0; lane < used; ++lane) {
    const std::string& records = lanes[lane].script();
    const size_t blocks = (sizeof(format::ChunkHeader) + records.size() - 1) / format::kBlockBytes;
    format::ChunkHeader chunk{
        .magic = format::kChunkMagic,
        .stored_bytes = static_cast<uint32_t>((blocks + 1) * format::kBlockBytes),
        .lane = lane};
    std::vector<uint8_t> padded(records.begin(), records.end());
    padded.resize(records.size() + format::Checksum::kPaddingBytes);
    chunk.contents = {static_cast<uint32_t>(records.size()),
                      format::Checksum(chunk).of(padded.data(), records.size())};
    append(file, chunk, records);
  }
  return file;
}

std::string saved_symbols() {
  using nlohmann::json;
  json modules = json::array();
  for (uint32_t index = 0; index < kReadyStacks; ++index) {
    const auto& [module, function, file] = kPlaces[index];
    const json place = {function, file, *file != '\0' ? index + 1 : 0};
    modules.push_back({{"path_bytes", std::vector<uint8_t>(module.begin(), module.end())},
                       {"build_id", ""},
                       {"addresses", json::array({{index, json::array({place})}})}});
  }
  const json lines = {{1, "samples.resize(n);"}, {2, "\tblock = malloc(n);"}};
  return json{{"modules", modules}, {"sources", {{"/gone/app.cpp", lines}}}}.dump();
}

size_t mutate_script(uint8_t* data, size_t size, size_t max_size, unsigned seed,
                     MutateBytes mutate) {
  std::minstd_rand chance(seed);
  std::vector<Step> steps = steps_of({reinterpret_cast<const char*>(data), size});
  if (steps.empty()) return mutate(data, size, max_size);
  const auto any_step = [&] { return steps.begin() + chance() % steps.size(); };
  const auto any_byte = [&] { return static_cast<char>(chance()); };
  const auto step = any_step();
  switch (chance() % 10) {
    case 0: steps.erase(step); break;
    case 1: steps.insert(step, Step(*any_step())); break;
    case 2: std::iter_swap(step, any_step()); break;
    case 3: steps.insert(step, {kRepeat, {static_cast<char>(chance() % 16), any_byte()}}); break;
    case 4: step->tag = chance() % 16 == 0 ? kSwitchLane : chance() % 64; break;
    case 5: {  // A number of any magnitude, which changes of single bytes would seldom reach.
      std::array<uint8_t, format::kMaxVarintBytes> digits{};
      uint8_t* end = format::put_varint(digits.data(), UINT64_MAX >> chance() % 64);
      step->body.replace(chance() % (step->body.size() + 1), 1, std::string(digits.data(), end));
      step->body.resize(std::min(step->body.size(), kMaxBodyBytes));
      break;
    }
    default: {
      const size_t bytes = step->body.size();
      step->body.resize(kMaxBodyBytes);
      step->body.resize(
          mutate(reinterpret_cast<uint8_t*>(step->body.data()), bytes, kMaxBodyBytes));
    }
  }
  ScriptWriter changed;
  for (const auto& [tag, body] : steps) changed.add_step(tag, body);
  return changed.script().copy(reinterpret_cast<char*>(data), max_size);
}

}  // namespace gpuwhy::fuzz
