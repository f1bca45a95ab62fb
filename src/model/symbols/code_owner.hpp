// Whose code a frame is, judged by where its module and its source file are installed.
#pragma once

#include <string>
#include <string_view>

#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

// Libraries from a distribution, an interpreter or a package manager: never the user's own code,
// even with debug information.
bool is_installed_module(const std::string& path);

// A program that came with the system, not one that the user built.
bool is_installed_program(const std::string& path);

// sudo and its like.
bool runs_commands_as_another_user(const std::string& path);

bool is_python_interpreter(const std::string& path);
// The interpreter, or the native part of a package whose memory is that of arrays and tensors.
bool makes_python_objects(const std::string& path);

CodeOwner owner_of(const SourcePlace& place, const std::string& module_path);
CodeOwner owner_of_script(const SourcePlace& place);

bool is_opencl_cpp_header(std::string_view file);

}  // namespace gpuwhy::model
