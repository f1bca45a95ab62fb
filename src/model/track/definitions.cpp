#include "model/track/definitions.hpp"

#include <charconv>
#include <filesystem>

#include "format/cuda_names.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {

void Definitions::change_lane(uint32_t index) {
  if (index >= live_.lanes.size()) live_.lanes.resize(index + 1);
  lane_ = &live_.lanes[index_ = index];
}

void Definitions::add(const format::Module& record) {
  auto& modules = lane_->modules;
  const uint64_t end = record.start + std::min(record.bytes, ~record.start);
  modules.erase(modules.lower_bound(record.start), modules.lower_bound(end));  // unloaded since
  modules[record.start] = {end, record.bias,
                           stacks_.symbols().intern(record.path, record.build_id)};
}

CodeAddress Definitions::code_at(uint64_t address) const {
  const auto after = lane_->modules.upper_bound(address);
  const Live::Module* module =
      after != lane_->modules.begin() ? &std::prev(after)->second : nullptr;
  return module != nullptr && address < module->end
             ? CodeAddress{module->id, address - module->bias}
             : CodeAddress{generated_code_, address};
}

void Definitions::add(const format::Stack& record) {
  const auto slot = static_cast<size_t>(record.slot);
  if (slot >= format::kStackSlots) return;
  std::vector<CodeAddress> addresses;
  const size_t script_frames = std::min<size_t>(record.script_frames, record.frames.size());
  for (const uint64_t return_address : record.frames.first(record.frames.size() - script_frames)) {
    addresses.push_back(code_at(return_address - 1));
  }
  std::vector<ScriptAddress> script;
  for (const uint64_t id : record.frames.last(script_frames)) {
    const auto frame = live_.script_frames.find(id);
    if (frame != live_.script_frames.end()) script.push_back(frame->second);
  }
  if (slot >= lane_->stacks.size()) lane_->stacks.resize(slot + 1);
  stacks_.release(std::exchange(lane_->stacks[slot], stacks_.hold(addresses, script)));
}

void Definitions::add(const format::ScriptFrame& record) {
  // From 3.13, Python inserts a frame of its own under an __init__ that has run a few times.
  if (record.file == "__init__" && record.function == "__init__") return;
  const SourcePlace place{std::string(record.function),
                          std::filesystem::path(record.file).lexically_normal(), record.line};
  live_.script_frames[record.id] = {stacks_.symbols().intern_script_place(place), record.is_entry};
}

void Definitions::add(const format::Function& record) {
  const auto id = static_cast<size_t>(record.id);
  if (id >= format::kMaxFunctions) return;
  if (id >= live_.functions.size()) live_.functions.resize(id + 1);
  if (live_.functions[id] != 0) return;
  live_.functions[id] = process_.functions.size();
  process_.functions.push_back({Api(record.api), std::string(record.name), record.role});
}

void Definitions::begin_call(const format::Call& record) {
  const auto index = static_cast<size_t>(record.function);
  lane_->function = index < live_.functions.size() ? live_.functions[index] : 0;
  lane_->driver_function = 0;
  lane_->has_command = false;
  if (record.stack == format::StackSlot::kNone) return;
  const std::string_view name = stacks_[held_stack_in(record.stack)].runtime_function;
  if (name.empty()) return;
  auto known = runtime_functions_.find(name);
  if (known == runtime_functions_.end()) {
    auto& all = process_.functions;
    const auto same = std::ranges::find_if(all, [&](auto& each) { return each.name == name; });
    known = runtime_functions_.emplace(name, same - all.begin()).first;
    if (same == all.end()) {
      all.push_back({last_function().api, std::string(name),
                     format::role_in_cuda(name, "cuda").value_or(Role::kQuery)});
    }
  }
  lane_->driver_function = std::exchange(lane_->function, known->second);
}

bool Definitions::is_preparation() const {
  const ApiFunction& step = process_.functions[lane_->driver_function];
  return lane_->driver_function != 0 &&
         (step.role != last_function().role || step.name == "cuDevicePrimaryCtxRetain");
}

// The runtime tries to load code that the program may never need.
std::optional<format::Failure> Definitions::as_returned(format::Failure record) const {
  if (lane_->driver_function == 0) return record;
  if (process_.functions[lane_->driver_function].role == Role::kBuild && is_preparation() &&
      last_function().role != Role::kEnqueue && record.kind != ErrorKind::kOutOfMemory) {
    return std::nullopt;
  }
  if (!record.runtime_error.empty()) record.error = record.runtime_error;
  return record;
}

StackId Definitions::stack_in(format::StackSlot slot) {
  const StackId id = stacks_.keep(held_stack_in(slot));
  if (stacks_[id].starts_backward_pass) {
    live_.backward_caller = id;
    live_.backward_lane = index_;
  }
  return stacks_[id].serves_backward_pass ? stacks_.join(id, live_.backward_caller) : id;
}

StackId Definitions::stack_of(std::string_view traceback) {
  constexpr std::string_view kFile = "  File \"";
  constexpr std::string_view kLine = "\", line ";
  constexpr std::string_view kFunction = ", in ";
  std::vector<CodeAddress> addresses;
  for (const std::string_view text : split(traceback, '\n')) {
    const size_t line = text.rfind(kLine);
    const size_t function = text.find(kFunction, line);
    if (!text.starts_with(kFile) || function == std::string_view::npos || line < kFile.size())
      continue;
    SourcePlace place{
        std::string(text.substr(function + kFunction.size())),
        std::filesystem::path(text.substr(kFile.size(), line - kFile.size())).lexically_normal()};
    std::from_chars(&text[line + kLine.size()], &text[function], place.line);
    addresses.insert(addresses.begin(), stacks_.symbols().intern_script_place(place));
  }
  return stacks_.intern(addresses);
}

}  // namespace gpuwhy::model
