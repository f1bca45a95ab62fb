// The input is a file of suppressions.
#include "report/suppressions.hpp"

#include "fuzz/target.hpp"

void gpuwhy::fuzz::take(std::string_view input) {
  const auto suppressions = report::Suppressions::parse("known.supp", input);
  const model::Frame frame{{"Solver::operator[](int)", "/work/app.c", 12}, "/lib/libvendor.so.1"};
  report::Suppressor suppressor(suppressions);
  suppressor.covers("host-leak", {&frame});
  std::vector<std::string> notes;
  suppressor.add_notes(notes);
}
