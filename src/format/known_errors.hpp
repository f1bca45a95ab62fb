// The phrases by which gpuwhy recognises a Python exception. A message may hold anything, such as a
// password, so the collector saves only those of these phrases that it contains.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace gpuwhy::format {

inline constexpr auto kErrorPhrases = std::to_array<std::string_view>({
    // PyTorch
    "Cannot re-initialize CUDA in forked subprocess",
    "CUDA error: initialization error",
    "Expected all tensors to be on the same device",
    "Input type (torch.FloatTensor) and weight type (torch.cuda.FloatTensor)",
    "Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor)",
    "are not at the same device",
    "indices should be either on cpu or on the same device",
    "can't convert cuda",
    "can't convert xpu",
    "argument should be a 1D CPU int64 tensor",
    "cannot pin 'torch.cuda.",
    "device type for generator but found",
    "Attempting to deserialize object on a CUDA device",
    "but torch.cuda.device_count() is",
    "CUDA error: invalid device ordinal",
    // CuPy
    "Implicit conversion to a NumPy array is not allowed",
    "Unsupported type <class 'numpy.ndarray'>",
    // JAX
    "Array has been deleted",
});

// One of those. Any other text does not compile.
struct ErrorPhrase : std::string_view {
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval ErrorPhrase(const char* text)
      : std::string_view(kErrorPhrases.at(static_cast<size_t>(
            std::ranges::find(kErrorPhrases, std::string_view(text)) - kErrorPhrases.begin()))) {}
};

}  // namespace gpuwhy::format
