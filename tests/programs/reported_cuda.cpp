// Faults that users of other projects have reported, on the stand-in for the CUDA driver.
// test_reported_bugs.py credits each report. usage: reported_cuda SCENARIO [--fixed]
#include <cuda.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace {

constexpr size_t kMegabyte = 1'000'000;
CUfunction g_kernel;
bool g_fixed = false;

void check(CUresult status) {
  if (status != CUDA_SUCCESS) std::_Exit(3);
}

void work_on(CUdeviceptr block, int launches = 1) {
  void* argument = &block;
  for (int i = 0; i < launches; ++i) {
    check(cuLaunchKernel(g_kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, &argument, nullptr));
  }
  check(cuCtxSynchronize());
}

// Each epoch tests with another batch size than it trains with.
void batch_size_changes() {
  CUdeviceptr states = 0;
  size_t allocated_for = 0;
  const auto forward = [&](size_t batch) {
    if (batch != allocated_for) {
      if (g_fixed && states != 0) check(cuMemFree(states));
      check(cuMemAlloc(&states, batch * 2 * kMegabyte));  // @new-states
      allocated_for = batch;
    }
    work_on(states);
  };
  for (int epoch = 0; epoch < 4; ++epoch) {
    for (int step = 0; step < 200; ++step) forward(128);
    for (int step = 0; step < 40; ++step) forward(100);
  }
}

// Freeing a network forgets one of its blocks.
void networks_until_full() {
  for (int model = 0; model < 20; ++model) {
    CUdeviceptr weights = 0;
    CUdeviceptr workspace = 0;
    check(cuMemAlloc(&weights, 100 * kMegabyte));
    check(cuMemAlloc(&workspace, 800 * kMegabyte));  // @forgotten-workspace
    work_on(weights, 20);
    work_on(workspace, 20);
    check(cuMemFree(weights));
    if (g_fixed) check(cuMemFree(workspace));
  }
}

void predict() {
  thread_local CUdeviceptr scratch = 0;
  if (scratch == 0) check(cuMemAlloc(&scratch, 8 * kMegabyte));  // @thread-scratch
  work_on(scratch, 5);
}

void thread_for_each_request() {
  for (int request = 0; request < 40; ++request) g_fixed ? predict() : std::thread(predict).join();
}

void invert(bool is_singular) {
  CUdeviceptr workspace = 0;
  check(cuMemAlloc(&workspace, 4 * kMegabyte));  // @thrown-past
  work_on(workspace);
  if (is_singular) {
    if (g_fixed) check(cuMemFree(workspace));
    throw std::domain_error("singular");
  }
  work_on(workspace);
  check(cuMemFree(workspace));
}

void exception_skips_the_free() {
  for (int matrix = 0; matrix < 1000; ++matrix) {
    try {
      invert(matrix * matrix % 23 == 3);
    } catch (const std::domain_error&) {  // NOLINT(bugprone-empty-catch): it takes the next one
    }
  }
}

// Most transforms have one shape, and each of the others has a new one.
void plan_for_each_shape() {
  constexpr size_t kMostPlans = 16;
  std::map<int, CUdeviceptr> plans;
  std::deque<int> rare_shapes;
  for (int step = 0; step < 4000; ++step) {
    const int shape = step % 40 == 20 ? step : 0;
    CUdeviceptr& plan = plans[shape];
    if (plan == 0) check(cuMemAlloc(&plan, 2 * kMegabyte));  // @plan-cache
    work_on(plan);
    if (shape != 0) rare_shapes.push_back(shape);
    if (g_fixed && rare_shapes.size() > kMostPlans) {
      check(cuMemFree(plans.extract(rare_shapes.front()).mapped()));
      rare_shapes.pop_front();
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string_view, void (*)()> scenarios = {
      {"batch_size_changes", batch_size_changes},
      {"networks_until_full", networks_until_full},
      {"thread_for_each_request", thread_for_each_request},
      {"exception_skips_the_free", exception_skips_the_free},
      {"plan_for_each_shape", plan_for_each_shape}};
  g_fixed = count > 2;
  check(cuInit(0));
  check(cuModuleGetFunction(&g_kernel, nullptr, "_Z4workPf"));
  scenarios.at(arguments[1])();
}
