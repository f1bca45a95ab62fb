// Whose an allocation is, and what to tell the user of the API, language or library that keeps it.
#pragma once

#include "diagnose/apis/terms.hpp"
#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

struct Growth;

inline constexpr const char* kFreeTargetBlocks =
    "Call omp_target_free on each block from this omp_target_alloc when you are done with it.";

// The function that gives back one of its objects.
std::string_view release_function(const model::Holding& holding);
// What the API calls an object of that kind.
std::string_view noun_for(const model::Holding& holding, std::string_view usual);
bool is_made_by_command(const model::Holding& holding, const model::Process& process);
// What the error means and what to do, as sentences.
std::string_view advice_on_error(const model::Failure& failure);

std::string line_text(const model::Frame* site);  // app.c:12
inline std::string line_text(const model::Stack& stack) { return line_text(stack.site); }
// The file name of the module that allocated the memory, or that called the API for the object.
std::string owner_of(const model::Stack& stack, const model::Holding& holding);
// The user's code asked for it itself, and not through a library.
bool is_users_own(const model::Stack& stack);
// Julia's collector or compiler allocated it.
bool is_julias(const model::Stack& stack);
// It came with the system or a framework has started it, and it calls no GPU API.
bool is_tool(const model::Process& process, const model::Run& run);

// Gives the fix, and true, where adding a release is not the user's to do: an interpreter, a C++
// object or a library keeps what grows.
bool advise_on_keeper(const Growth& growth, const model::Stack& stack, Finding& finding);

// A command that is too long or odd to paste is left for the user to fill in.
std::string command_to_paste(const model::Run& run);

// False, with the finding unchanged, if that size is not negative.
bool reword_if_negative(uint64_t requested_bytes, Finding& finding);

}  // namespace gpuwhy::diagnose
