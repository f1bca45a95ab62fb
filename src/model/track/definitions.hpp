// Knows what each lane's stack slots, modules and function ids stand for.
#pragma once

#include "model/summary/live.hpp"

namespace gpuwhy::model {

class Definitions {
 public:
  Definitions(Process& process, Live::Definitions& live, StackTable& stacks)
      : process_(process), live_(live), stacks_(stacks) {
    if (process.functions.empty()) process.functions.push_back({.name = "(unknown function)"});
  }

  // Selects the lane that the other functions apply to.
  void turn_to(uint32_t index) {
    if (index != index_ || lane_ == nullptr) change_lane(index);
  }
  [[nodiscard]] Live::LaneState& lane() const { return *lane_; }
  [[nodiscard]] uint32_t lane_index() const { return index_; }

  // For addresses that are in no module.
  void use_for_generated_code(ModuleId module) { generated_code_ = module; }
  void add(const format::Module& record);
  void add(const format::Stack& record);
  void add(const format::ScriptFrame& record);
  void add(const format::Function& record);
  // Attributes the call to the CUDA runtime's function, if the runtime made it.
  void begin_call(const format::Call& record);
  // Whether the lane's last driver call only prepared for the main work of the runtime's function.
  [[nodiscard]] bool is_preparation() const;
  // The failure as the program saw it. Returns nothing if the runtime works around it.
  [[nodiscard]] std::optional<format::Failure> as_returned(format::Failure record) const;

  [[nodiscard]] ApiFunction& last_function() const { return process_.functions[lane_->function]; }
  [[nodiscard]] CodeAddress code_at(uint64_t address) const;
  // The returned stack may be removed when its slot is reused.
  [[nodiscard]] StackId held_stack_in(format::StackSlot slot) const {
    const auto index = static_cast<size_t>(slot);
    return index < lane_->stacks.size() ? lane_->stacks[index] : StackId::kEmpty;
  }
  // Returns a permanent stack. For a backward pass, it ends in the lines of the script that waits
  // for the pass.
  StackId stack_in(format::StackSlot slot);
  // The frames of a format::ScriptError.
  StackId stack_of(std::string_view traceback);
  // The lane that a call with this stack works for: the script's lane in a backward pass, and
  // otherwise the current one.
  [[nodiscard]] uint32_t principal_of(format::StackSlot slot) const {
    return stacks_[held_stack_in(slot)].serves_backward_pass ? live_.backward_lane : index_;
  }
  // backward() need not call the GPU itself. In that case it is assumed to be on the thread that
  // ran the forward pass.
  void note_launch(StackId stack) {
    if (live_.backward_caller == StackId::kEmpty && !stacks_[stack].serves_backward_pass) {
      live_.backward_lane = index_;
    }
  }

 private:
  void change_lane(uint32_t index);

  Process& process_;
  Live::Definitions& live_;
  StackTable& stacks_;
  Live::LaneState* lane_ = nullptr;
  uint32_t index_ = 0;
  std::map<std::string, size_t, std::less<>> runtime_functions_;
  ModuleId generated_code_ = ModuleId::kUnknown;
};

}  // namespace gpuwhy::model
