// Tells a leak from its look-alikes, for host memory, device memory and handles alike.
//
// A leak is an amount whose floor rises steadily for as long as the loop that drives it runs. What
// is alive at exit does not matter. So these are not leaks:
//   loading        grows while no kernel runs, or is used again by the work that follows
//   warm-up, pool  stops growing while the loop goes on
//   bounded cache  slows as it fills
//   sawtooth       falls back to its floor
#pragma once

#include <optional>
#include <vector>

#include "diagnose/support/curve.hpp"

namespace gpuwhy::diagnose {

// A leak of fewer than 8 steps or blocks must come to this. Less is more often a network's layers
// or a grid's levels, which are kept to the end.
inline constexpr double kMinBytesInFewSteps = 256e6;

// Amounts are in the holdings' unit: bytes, or handles.
struct Growth {
  double amount = 0;  // held at the top
  double gained = 0;  // the part of that which the steady growth accounts for
  double count = 0;   // blocks or handles
  bool quadratic = false;
  bool estimated = false;
  bool released = false;  // all at once, after the loop

  double iterations = 0;
  // An iteration is that range, or else so many commands, or else one allocation.
  std::string range;
  std::optional<double> commands_per_iteration;
  double per_iteration = 0;  // at the end, where that changes
  double acceleration = 0;   // how much more each iteration takes
  double iteration_ns = 0;

  size_t first_epoch = 0;
  size_t top_epoch = 0;
  double pending_gained = 0;  // how many more commands were pending at the top than at the start
  bool follows_device_work = false;
  bool is_one_phase_of_several = false;  // much of the device's work is outside its loop
  std::vector<Point> points;             // the amount, by iteration

  [[nodiscard]] bool has_loop() const { return !range.empty() || commands_per_iteration; }
};

std::optional<Growth> find_growth(const model::Process& process, const Holdings& holdings);

// How many more iterations it would take to use up that much.
double iterations_to_use(const Growth& growth, double amount);

}  // namespace gpuwhy::diagnose
