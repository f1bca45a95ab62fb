// The input is an executable or a library, as gpuwhy inspect is given.
#include "diagnose/offload/inspection.hpp"
#include "fuzz/target.hpp"
#include "report/inspection.hpp"

void gpuwhy::fuzz::take(std::string_view input) {
  const std::string path = file_of(input);
  diagnose::Inspection inspection{
      .machine = {.gpus = {{model::Vendor::kNvidia, "Card", "sm_90"}}, .cuda_version = 12090},
      .files = {{path, model::read_binary(path)}}};
  inspection.files[0].verdicts = diagnose::judge(inspection.files[0], inspection);
  report::to_text(inspection, {}, true);
  report::to_json(inspection);
}
