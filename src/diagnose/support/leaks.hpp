// What the three leak rules share: searching a process's holdings site by site, and saying how fast
// a leak grows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/support/growth.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

struct Leak {
  const model::Process* process;
  const model::Holding* holding;  // the largest of those behind it
  std::string cause;
  Growth growth;

  [[nodiscard]] double weight() const { return growth.amount; }
  void absorb(const Leak& other);
};

struct LeakSearch {
  // The cause to give if this holding leaks; empty if it is another rule's.
  std::function<std::string(const model::Holding&)> cause_of;
  double least_amount;  // sites that never hold this much are not examined
  std::function<bool(const Leak&)> matters;
  std::function<Finding(const Leak&)> describe;
  std::function<void(Leak&)> refine_cause;  // optional: once the growth is known
};

std::vector<Finding> find_leaks(const model::Run& run, const LeakSearch& search);

// Fills in the stack, cause, plot and evidence, and the sentences on growth and on when
// `room_bytes` of `room_name` would be used up.
Finding describe_memory_leak(const Leak& leak, std::optional<double> room_bytes,
                             const std::string& room_name);
// The part of that which holds for handles too.
Finding describe_growth(const Leak& leak, const std::string& plot_label);
// A remark in brackets to follow a rate, or nothing if there is no loop.
std::string what_an_iteration_is(const Growth& growth);
// Adds the sentence and the evidence on when growth in bytes would use up the room.
void add_forecast(const Growth& growth, double room_bytes, const std::string& room_name,
                  Finding& finding);

// Of device or pinned memory. A few blocks are a program's arrays, however they were made.
bool has_enough_blocks(const Leak& leak);

// The innermost frame outside the GPU runtime, or null.
const model::Frame* api_caller_of(const model::Stack& stack);
// The file name of the module that allocated the memory, or that called the API for the object.
std::string owner_of(const model::Stack& stack, const model::Holding& holding);

// Whether the commands that piled up during the leak may be what the driver took that memory for.
bool backlog_explains(const Leak& leak, double driver_bytes);

}  // namespace gpuwhy::diagnose
