// The finding for a failed allocation on a card whose driver says what is free.
#pragma once

#include "diagnose/autopsy/balance.hpp"
#include "diagnose/finding.hpp"

namespace gpuwhy::diagnose {

// Adds all but the cause and the stack, which it must have.
void write_autopsy(const Balance& balance, const model::StackTable& stacks, Finding& finding);

// Where every byte of the card was.
std::vector<Account> accounts_of(const Balance& balance);
// The changes to the program that would have made the request fit, the best first.
std::vector<Remedy> remedies_for(const Balance& balance, const std::string& cause,
                                 const model::StackTable& stacks);

// A file's name and a line, for use in a sentence.
std::string line_text(const model::Stack& stack);

}  // namespace gpuwhy::diagnose
