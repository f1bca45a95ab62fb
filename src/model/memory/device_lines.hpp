// Adds up device memory by source line, for any API.
#pragma once

#include "model/summary/live.hpp"

namespace gpuwhy::model {

class DeviceLines {
 public:
  DeviceLines(Live::Lines& live, const StackTable& stacks);

  // `kind` supplies the stack, the function and the sort of memory.
  LineId line_for(const DeviceLine& kind);
  Live::Line& entry(LineId id) { return live_.all[static_cast<size_t>(id)]; }
  DeviceLine& operator[](LineId id) { return entry(id).line; }

  void allocate(LineId id, StackId stack, uint64_t bytes, uint64_t time_ns, uint64_t call_ns);
  void free(LineId id, StackId stack, uint64_t bytes, uint64_t call_ns);

  // The greatest peak first.
  [[nodiscard]] std::vector<DeviceLine> finish(bool saw_tensors) const;
  // See DeviceUse::refills.
  [[nodiscard]] std::vector<DeviceLine> refills() const;
  [[nodiscard]] TensorBytes tensors_at_peak() const;

 private:
  using Entry = Live::Line;

  void catch_up(Entry& entry) const;
  void change_tensors(const DeviceLine& line, StackId stack, uint64_t added, uint64_t freed);

  const StackTable& stacks_;
  Live::Lines& live_;
  std::unordered_map<uint64_t, LineId> by_stack_;
  std::map<std::pair<std::string, uint64_t>, LineId> by_site_;
};

}  // namespace gpuwhy::model
