#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

struct Point {
  double x;
  double y;
};

inline constexpr size_t kPlotSteps = 20;

// From points in rising order of x. Each step shows the highest point in it, or the one before it.
Plot plot_of(std::string label, const std::vector<Point>& points, size_t steps = kPlotSteps);

// Over the life of the process.
Plot plot_host_memory(const model::Process& process, size_t steps = kPlotSteps);
Plot plot_device_memory(const model::Process& process, size_t steps = kPlotSteps);
Plot plot_pending_commands(const model::Process& process, size_t steps = kPlotSteps);

}  // namespace gpuwhy::diagnose
