// Empty kernels, as fast as they can be launched. For each line that it reads from the named pipe,
// it runs a round and answers with the microseconds for each launch and its peak RSS in bytes.
#include <chrono>
#include <fstream>
#include <string>

__global__ void empty() {}

static long peak_rss_bytes() {
  std::ifstream status("/proc/self/status");
  long kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib * 1024;
}

int main(int /*count*/, char** arguments) {
  std::ifstream requests(arguments[1]);
  std::ofstream answers(arguments[2]);
  for (int launches = 0; requests >> launches;) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < launches; ++launch) empty<<<1, 1>>>();
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    answers << taken.count() / launches << " " << peak_rss_bytes() << std::endl;
  }
}
