#pragma once

#include "diagnose/finding.hpp"
#include "model/symbols/stack_table.hpp"
#include "report/page.hpp"
#include "report/verdict.hpp"

namespace gpuwhy::report {

// Without the parts that would fill a column and tell nothing.
std::string short_name(std::string function);

// Such as "nbody.c:18 in main".
std::string place_text(const model::Frame* frame, bool whole_path = false);

// Without its indent. Empty if the line was not kept.
std::string quoted_source(const model::Frame& site, const model::SymbolStore& symbols);
// The sentence, if one is needed, that says which processes it is about.
std::string scope_of(const diagnose::Finding& finding);

// Of a verdict other than that of faults.
Page::Span label_of(Verdict::Kind kind);

void write_title_and_site(Page& page, const diagnose::Finding& finding,
                          const model::StackTable& stacks);
void write_finding(Page& page, const diagnose::Finding& finding, const model::StackTable& stacks,
                   bool whole_stack);

}  // namespace gpuwhy::report
