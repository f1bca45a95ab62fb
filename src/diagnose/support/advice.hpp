// Works out who owns an allocation, and what to advise for the API, language or library that keeps
// it.
#pragma once

#include "diagnose/apis/terms.hpp"
#include "diagnose/finding.hpp"
#include "model/run.hpp"

namespace gpuwhy::diagnose {

struct Growth;

inline constexpr const char* kFreeTargetBlocks =
    "Call omp_target_free on each block from this omp_target_alloc when you are done with it.";

inline constexpr std::string_view kFreeSooner =
    "The program does free them, but only after the loop. Find the container or the object that "
    "keeps them until then, and erase each one when you are done with it. Better, allocate it once "
    "before the loop and reuse it.";

// The name of the function that releases the holding's objects.
std::string_view release_function(const model::Holding& holding);
// What the API calls the holding's objects, or `usual` if it has no word of its own.
std::string_view noun_for(const model::Holding& holding, std::string_view usual);
bool is_made_by_command(const model::Holding& holding, const model::Process& process);
// What the error means and what to do, as sentences.
std::string_view advice_on_error(const model::Failure& failure);

std::string line_text(const model::Frame* site);  // app.c:12
inline std::string line_text(const model::Stack& stack) { return line_text(stack.site); }
// The file name of the module that allocated the memory, or that called the API for the object.
std::string owner_of(const model::Stack& stack, const model::Holding& holding);
// Whether the user's code made the allocation directly, and not through a library.
bool is_users_own(const model::Stack& stack);
// Whether Julia's garbage collector or compiler made the allocation.
bool is_julias(const model::Stack& stack);
// Whether the process is a helper tool: it uses no device, and either came with the system or was
// started by a framework.
bool is_tool(const model::Process& process, const model::Run& run);

// Sets the fix and returns true if the user cannot simply add a release, because an interpreter, a
// C++ object or a library keeps what grows.
bool advise_on_keeper(const Growth& growth, const model::Stack& stack, Finding& finding);

// The run's command, or a placeholder if it is too long or needs quoting.
std::string command_to_paste(const model::Run& run);

// Rewords the finding if the size is negative as a signed number, since no program means to ask for
// half of the address space. Otherwise returns false and leaves the finding unchanged.
bool reword_if_negative(uint64_t requested_bytes, Finding& finding);

}  // namespace gpuwhy::diagnose
