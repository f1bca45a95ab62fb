// What the web interface shows, as web/src/data.ts declares it. This is no public format.
#pragma once

#include "report/json_parts.hpp"
#include "report/summary.hpp"

namespace gpuwhy::report {

// The JSON report.
Json json_of(const Summary& summary);
// That, and with each finding its excerpt, its plots and its moment.
Json overview_of(const Summary& summary);
// Over time, and by call stack.
Json memory_of(const model::Run& run, const model::Process& process);

// With no `</` in it, so that it can stand inside a page.
std::string compact_text_of(const Json& json);

}  // namespace gpuwhy::report
