// The parts of notes_on that have a file each. They add sentences to `notes`.
#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::report {

using Notes = std::vector<std::string>;

// What --fix, --memory-limit and --keep did to a run.
void note_controls(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                   Notes& notes);
// Which hardware counters could not be read, and what the rest cost.
void note_counters(const model::Run& run, Notes& notes);
// Why a finding has no source line.
void note_symbols(const model::Run& run, const std::vector<diagnose::Finding>& findings,
                  Notes& notes);

}  // namespace gpuwhy::report
