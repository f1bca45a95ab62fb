// Finds lines of the user's scripts by their text, where a recording shows an effect but not the
// line that chose it.
#pragma once

#include "model/run.hpp"

namespace gpuwhy::diagnose {

// The first of Run::script_settings that matches the regular expression outside a comment, or else
// the empty stack.
model::StackId script_line_like(const std::string& pattern, const model::Run& run);
// A frame's line of source without its comment. Empty if it was not kept.
std::string code_at(const model::Frame& frame, const model::StackTable& stacks);
// Whether a kept line above the frame's, in the same function, gives that name a value that does
// not use its old one.
bool is_reset_above(const std::string& name, const model::Frame& frame,
                    const model::StackTable& stacks);
// The line of the `for` or `while` around a script's frame, in the same function. Returns 0 if
// there is none among the lines that were kept.
uint32_t loop_around(const model::Frame& frame, const model::StackTable& stacks);

}  // namespace gpuwhy::diagnose
