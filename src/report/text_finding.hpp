#pragma once

#include "diagnose/finding.hpp"
#include "model/symbols/stack_table.hpp"
#include "report/page.hpp"

namespace gpuwhy::report {

void write_finding(Page& page, const diagnose::Finding& finding, const model::StackTable& stacks,
                   bool whole_stack);

}  // namespace gpuwhy::report
