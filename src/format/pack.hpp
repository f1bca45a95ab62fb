#pragma once

#include <filesystem>
#include <functional>

namespace gpuwhy::format {

// Compresses a raw recording whose writers have all gone, and removes it. Returns false, and leaves
// it as it was, if it is damaged or the compressed one cannot be written. `on_progress` is called
// with the raw size of each chunk.
bool pack(const std::filesystem::path& raw, const std::function<void(uint64_t)>& on_progress = {});

// Leaves only the header of a packed recording, all of whose records a checkpoint stands for.
bool empty_out(const std::filesystem::path& packed);

}  // namespace gpuwhy::format
