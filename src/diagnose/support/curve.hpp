// What some holdings came to in each epoch, and the part of that which was never given back.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/support/plots.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

using Holdings = std::vector<const model::Holding*>;

class Curve {
 public:
  Curve(const model::Process& process, const Holdings& holdings);

  struct Sample {
    double low = 0;
    double high = 0;
    double last = 0;
    double acquired = 0;
    double revisits = 0;
  };
  const Sample& operator[](size_t epoch) const { return samples_[epoch]; }
  [[nodiscard]] const Sample& back() const { return samples_.back(); }

  // The first epoch with the highest amount.
  [[nodiscard]] size_t top() const { return floor_.size() - 1; }
  // The least that was held from the end of this epoch until the top. Sawtooth does not raise it.
  [[nodiscard]] double floor(size_t epoch) const { return floor_[epoch]; }
  [[nodiscard]] double highest_until(size_t epoch) const;
  // The last epoch, from that one on, through which nearly all of that amount stays.
  [[nodiscard]] size_t held_until(size_t epoch, double amount) const;

 private:
  std::vector<Sample> samples_;
  std::vector<double> floor_;
};

// The least-squares line and parabola through points, in rising order of x.
struct Fit {
  double slope = 0;  // of the line
  double first_slope = 0;
  double last_slope = 0;
};
std::optional<Fit> fit(const std::vector<Point>& points);

// The y at that x, between points in rising order of x. Of points with one x, the last counts.
double value_at(const std::vector<Point>& points, double x);

// The foot of each step of a staircase, which shows the trend however few the steps are.
std::vector<Point> feet_of(const std::vector<Point>& points);

}  // namespace gpuwhy::diagnose
