#include "diagnose/support/curve.hpp"

#include <algorithm>

namespace gpuwhy::diagnose {

Curve::Curve(const model::Process& process, const Holdings& holdings)
    : samples_(process.history.epochs().size()) {
  for (const model::Holding* holding : holdings) {
    model::Level level;
    auto next = holding->levels.begin();
    for (size_t epoch = 0; epoch < samples_.size(); ++epoch) {
      level.low = level.high = level.last;
      if (next != holding->levels.end() && next->epoch == epoch) level = *next++;
      Sample& sample = samples_[epoch];
      sample.low += static_cast<double>(level.low);
      sample.high += static_cast<double>(level.high);
      sample.last += static_cast<double>(level.last);
      sample.acquired += level.acquired;
      sample.revisits += static_cast<double>(level.revisits);
    }
  }

  const auto peak =
      std::max_element(samples_.begin(), samples_.end(),
                       [](const Sample& a, const Sample& b) { return a.high < b.high; });
  floor_.resize(static_cast<size_t>(peak - samples_.begin()) + 1);
  // The program's clean-up may share the top epoch, so a fall within that one is passed over.
  const bool cleaned_up = peak != samples_.begin() && peak->last < peak[-1].last;
  double least = floor_.back() = cleaned_up ? peak->high : peak->last;
  for (size_t epoch = top(); epoch-- > 0;) {
    floor_[epoch] = least = std::min(least, samples_[epoch].last);
    least = std::min(least, samples_[epoch].low);
  }
}

double Curve::highest_until(size_t epoch) const {
  double highest = 0;
  for (size_t i = 0; i <= epoch; ++i) highest = std::max(highest, samples_[i].high);
  return highest;
}

size_t Curve::held_until(size_t epoch, double amount) const {
  constexpr double kNearlyAll = 0.85;  // a full ring lets go of one block before it takes the next
  while (epoch + 1 < samples_.size() && samples_[epoch + 1].low >= kNearlyAll * amount) ++epoch;
  return epoch;
}

std::optional<Fit> fit(const std::vector<Point>& points) {
  if (points.size() < 3 || points.back().x <= points.front().x) return std::nullopt;
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (const Point& point : points) sum += term(point);
    return sum / static_cast<double>(points.size());
  };
  // In the orthogonal polynomials 1, u and q of the centred x, each coefficient stands alone.
  const double centre = mean_of([](Point p) { return p.x; });
  const auto u = [&](Point p) { return p.x - centre; };
  const double spread = mean_of([&](Point p) { return u(p) * u(p); });
  const double skew = mean_of([&](Point p) { return u(p) * u(p) * u(p); }) / spread;
  const auto q = [&](Point p) { return u(p) * (u(p) - skew) - spread; };
  const double q_spread = mean_of([&](Point p) { return q(p) * q(p); });

  const double slope = mean_of([&](Point p) { return u(p) * p.y; }) / spread;
  const bool has_three_xs = q_spread > 1e-9 * spread * spread;
  const double bend = has_three_xs ? mean_of([&](Point p) { return q(p) * p.y; }) / q_spread : 0;
  const auto slope_at = [&](Point p) { return slope + bend * (2 * u(p) - skew); };
  return Fit{slope, slope_at(points.front()), slope_at(points.back())};
}

double value_at(const std::vector<Point>& points, double x) {
  const auto after =
      std::partition_point(points.begin(), points.end(), [&](Point p) { return p.x <= x; });
  if (after == points.begin()) return after->y;
  const Point before = after[-1];
  if (after == points.end()) return before.y;
  return before.y + (after->y - before.y) * (x - before.x) / (after->x - before.x);
}

std::vector<Point> feet_of(const std::vector<Point>& points) {
  constexpr size_t kMinFeet = 4;
  constexpr double kLastStepShare = 0.125;
  std::vector<Point> feet = {points.front()};
  double level_since = points.front().x;
  for (size_t i = 1; i < points.size(); ++i) {
    if (points[i].y == points[i - 1].y) continue;
    if (points[i - 1].x > level_since) feet.push_back(points[i - 1]);
    level_since = points[i].x;
  }
  if (feet.size() < kMinFeet) return points;
  const double span = points.back().x - points.front().x;
  if (points.back().x - feet.back().x > kLastStepShare * span) feet.push_back(points.back());
  return feet;
}

}  // namespace gpuwhy::diagnose
