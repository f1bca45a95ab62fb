// Writes a run for other tools. docs/exports.md has both layouts.
#pragma once

#include "format/atomic_file.hpp"
#include "model/run.hpp"

namespace gpuwhy::report {

// Neither commits the file.
void write_perfetto(const std::vector<model::ResultFolder>& folders, format::AtomicFile& file,
                    const model::ProgressCallback& on_progress);
void write_sqlite(const std::vector<model::ResultFolder>& folders, format::AtomicFile& file,
                  const model::ProgressCallback& on_progress);

}  // namespace gpuwhy::report
