// The input is a section that may hold device code, or the name of a target region.
#include "model/binary/images.hpp"

#include "fuzz/target.hpp"
#include "model/binary/regions.hpp"

void gpuwhy::fuzz::take(std::string_view input) {
  model::Images images;
  model::add_fat_binaries(input, images);
  model::debug_sources_in(input);
  model::add_offload_binaries(input, images);
  model::add_gcc_ptx(input, images);
  model::add_embedded_elf(input, model::ImageKind::kClang, images);
  model::region_in_name(input);
}
