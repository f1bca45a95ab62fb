#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::string_view kOnScratch =
    "Thrust allocates scratch space in each call of this algorithm. Make one allocator that keeps "
    "its blocks, such as a thrust::mr::allocator over a pool resource, and pass "
    "thrust::cuda::par(allocator) as the first argument. Or call CUB's version of the algorithm, "
    "with scratch space that you allocate once.";

constexpr std::array kThrustAdvice = {
    FrameAdvice{{Pursuit::kApiCall, "", "::temporary_array<"}, "", kOnScratch},
    FrameAdvice{{Pursuit::kApiCall, "", "::temporary_allocator<"}, "", kOnScratch},
};

}  // namespace

const Library kThrust{.name = "Thrust",
                      .advice = kThrustAdvice,
                      .on_device_pointer =
                          "Thrust takes a plain pointer to be on the host. Pass thrust::device as "
                          "the first argument, or wrap the pointers in thrust::device_ptr."};

}  // namespace gpuwhy::diagnose::libraries
