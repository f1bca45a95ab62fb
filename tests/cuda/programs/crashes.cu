// Crashes on the device and on the host, each among innocent launches. usage: crashes MODE
#include <cassert>
#include <functional>
#include <vector>

#include "support.cuh"

namespace {

constexpr int kCount = 4096;
float* g_data;

__global__ void smooth(float* data, const float* weights) {
  data[threadIdx.x] *= weights != nullptr ? weights[threadIdx.x] : 0.5F;
}
__global__ void add(float* data, long first, const float* more) {
  data[first + threadIdx.x] += more[threadIdx.x];
}
__global__ void swap_pairs(const double2* from, double2* to) {
  to[threadIdx.x] = {from[threadIdx.x].y, from[threadIdx.x].x};
}
__global__ void look_up(float* data, int index) {
  assert(index < kCount);  // @assertion
  data[index] = 1;
}

// The null weights are meant, and have worked before the launch that crashes.
void among_others(const std::function<void()>& launch) {
  smooth<<<1, 32>>>(g_data, nullptr);
  launch();
  smooth<<<1, 32>>>(g_data, g_data);
  CHECK(cudaDeviceSynchronize());
}

void crash(const std::function<void()>& launch) {
  for (const auto& each : {std::function<void()>([] {}), launch}) among_others(each);
}

void add_from(const float* more, long first = 0) {
  crash([&] { add<<<1, 32>>>(g_data, first, more); });  // @add
}

void misaligned() {
  auto* pairs = reinterpret_cast<double2*>(g_data);
  crash([&] { swap_pairs<<<1, 32>>>(pairs, reinterpret_cast<double2*>(g_data + 514)); });  // @swap
}

void assertion() {
  crash([] { look_up<<<1, 1>>>(g_data, kCount); });  // @look-up
}

void host_read() {
  among_others([] {});
  printf("%f\n", g_data[3]);  // @host-read
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const Modes modes = {{"host-pointer", [] { add_from(std::vector<float>(kCount).data()); }},
                       {"null", [] { add_from(nullptr); }},
                       {"far-index", [] { add_from(g_data, 1L << 40); }},
                       {"misaligned", misaligned},
                       {"assertion", assertion},
                       {"host-read", host_read}};
  CHECK(cudaMalloc(&g_data, kMiB));
  modes.at(arguments[1])();
}
