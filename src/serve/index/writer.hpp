#pragma once

#include <filesystem>
#include <string>

#include "model/run.hpp"

namespace gpuwhy::serve {

// `stamp` stands for the state of the result. Throws Error if it cannot be read, or the index not
// be written.
void write_index(const model::ResultFolder& folder, const std::filesystem::path& path,
                 const std::string& stamp, const model::ProgressCallback& on_progress);

}  // namespace gpuwhy::serve
