#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "model/process.hpp"

namespace gpuwhy::diagnose {

struct Point {
  double x;
  double y;
};

// From points in rising order of x. Each step shows the highest point in it, or the one before it.
Plot plot_of(std::string label, const std::vector<Point>& points);

// Over the life of the process.
Plot plot_host_memory(const model::Process& process);
Plot plot_device_memory(const model::Process& process);
Plot plot_pending_commands(const model::Process& process);

}  // namespace gpuwhy::diagnose
