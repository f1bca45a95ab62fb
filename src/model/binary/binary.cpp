#include "model/binary/binary.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "format/error.hpp"
#include "format/system.hpp"
#include "model/binary/elf_file.hpp"
#include "model/binary/images.hpp"
#include "model/binary/regions.hpp"
#include "model/symbols/texts.hpp"

namespace gpuwhy::model {
namespace {

uint32_t number_from(std::string_view text) {
  uint32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// The C library's start-up code leaves the banner of some older GCC in every file, so the newest of
// the GCC banners is used.
Compiler compiler_of(const ElfFile& file, bool is_gcc) {
  constexpr std::string_view kClang = "clang version ";
  if (std::ranges::any_of(file.dynamic_texts(DT_NEEDED), [](const std::string& name) {
        return starts_with_any(name, {"libnvomp.", "libacchost."});
      })) {
    return {"NVHPC"};
  }
  Compiler newest;
  for (const std::string_view banner : split(file.bytes_of(".comment"), '\0')) {
    if (const size_t at = banner.find(kClang); at != std::string_view::npos && !is_gcc) {
      return {"Clang", number_from(banner.substr(at + kClang.size())), std::string(banner)};
    }
    const size_t at = banner.starts_with("GCC: ") ? banner.find(") ") : std::string_view::npos;
    const uint32_t major = at != std::string_view::npos ? number_from(banner.substr(at + 2)) : 0;
    if (major > newest.major) newest = {"GCC", major, std::string(banner)};
  }
  return newest;
}

std::vector<DeviceImage> images_in(const ElfFile& file, const std::string& path) {
  Images images;
  const std::string_view offloading = file.bytes_of(".llvm.offloading");
  if (!add_fat_binaries(file.bytes_of(".nv_fatbin"), images) ||
      !add_offload_binaries(offloading, images)) {
    throw Error(fmt::format("{} is damaged: its device images cannot be read", path));
  }
  if (file.imports("GOMP_offload_register")) {
    add_gcc_ptx(file.bytes_of(".rodata"), images);
    add_embedded_elf(file.bytes_of(".rodata"), ImageKind::kGcc, images);
  }
  if (offloading.empty() && file.imports("__tgt_register_lib")) {
    add_embedded_elf(file.bytes_of(".rodata"), ImageKind::kClang, images);
  }
  return {images.begin(), images.end()};
}

std::vector<std::string> run_paths_of(const ElfFile& file, const std::string& path) {
  std::error_code ignored;
  const std::string origin = std::filesystem::weakly_canonical(path, ignored).parent_path();
  std::vector<std::string> folders;
  for (const int64_t tag : {DT_RPATH, DT_RUNPATH}) {
    for (const std::string& list : file.dynamic_texts(tag)) {
      for (const std::string_view given : split(list, ':')) {
        std::string& folder = folders.emplace_back(given);
        for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
          if (folder.starts_with(token)) folder.replace(0, token.size(), origin);
        }
      }
    }
  }
  return folders;
}

}  // namespace

bool holds_or_needs_gpu_code(const ElfFile& file) {
  const auto is_for_gpu = [](const std::string& name) {
    return starts_with_any(
        name, {"libcuda", "libcublas", "libcudnn", "libnvrtc", "libamdhip64", "libsycl",
               "libtorch_cuda", "libtorch_hip", "libtorch_xpu", "libaccdevice", "libacccuda"});
  };
  return std::ranges::any_of(file.sections(),
                             [](const ElfFile::Section& section) {
                               return section.name == ".nv_fatbin" ||
                                      section.name == ".llvm.offloading";
                             }) ||
         file.imports("GOMP_offload_register") ||
         std::ranges::any_of(file.dynamic_texts(DT_NEEDED), is_for_gpu);
}

Binary read_binary(const std::string& path) {
  const ElfFile file(path);
  const bool is_gcc = file.imports("GOMP_target") || file.imports("GOACC_parallel");
  Binary binary{.build_id = file.build_id(),
                .compiler = compiler_of(file, is_gcc),
                .images = images_in(file, path),
                .is_for_gpu = holds_or_needs_gpu_code(file),
                .debug_sources = debug_sources_in(file.bytes_of(".nv_fatbin")),
                .needed = file.dynamic_texts(DT_NEEDED),
                .run_paths = run_paths_of(file, path)};
  // NVHPC's runtime exports the same function names as GCC's and LLVM's, so the tests below would
  // misidentify it.
  if (binary.is_nvhpc()) return binary;
  binary.is_openacc = is_gcc && !file.imports("GOMP_target");
  const bool calls_llvm = file.imports("__tgt_target");
  const bool links_llvm = std::ranges::any_of(binary.needed, [](auto& name) {
    return starts_with_any(name, {"libomp", "libiomp"});
  });
  // Clang's CPU device loads each image as a library, which exports its regions.
  const bool is_image = !occurrences(file.bytes_of(".dynstr"), "__omp_offloading_").empty();
  if (is_gcc) {
    binary.toolchain = Toolchain::kGcc;
    binary.regions = find_gcc_regions(file, path);
  } else if (calls_llvm || (!is_image && (links_llvm || binary.compiler.name == "Clang"))) {
    binary.regions = find_clang_regions(file, path);
    if (calls_llvm || !binary.regions.empty()) binary.toolchain = Toolchain::kLlvm;
  }
  return binary;
}

bool looks_like_elf(const std::string& path) {
  std::error_code ignored;
  std::array<char, SELFMAG> start{};
  return std::filesystem::is_regular_file(path, ignored) &&
         format::read_into(path.c_str(), start) == ELFMAG;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourcePlace, function, file, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compiler, name, major, banner)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceImage, kind, vendor, architecture, is_portable,
                                   has_cuda13_elf)

void to_json(nlohmann::json& json, const Binary& binary) {
  json = {{"compiler", binary.compiler},
          {"regions", binary.regions},
          {"images", binary.images},
          {"is_for_gpu", binary.is_for_gpu},
          {"is_openacc", binary.is_openacc}};
  if (!binary.debug_sources.empty()) json["debug_sources"] = binary.debug_sources;
  if (binary.toolchain) json["toolchain"] = *binary.toolchain;
  if (binary.ignored_directive) json["ignored_directive"] = *binary.ignored_directive;
  if (!binary.directive_condition.empty()) json["directive_condition"] = binary.directive_condition;
}

void from_json(const nlohmann::json& json, Binary& binary) {
  json.at("compiler").get_to(binary.compiler);
  json.at("regions").get_to(binary.regions);
  json.at("images").get_to(binary.images);
  binary.is_for_gpu = json.value("is_for_gpu", false);
  binary.is_openacc = json.value("is_openacc", false);
  binary.debug_sources = json.value("debug_sources", std::vector<std::string>());
  binary.directive_condition = json.value("directive_condition", "");
  if (json.contains("toolchain")) binary.toolchain = json["toolchain"].get<Toolchain>();
  if (json.contains("ignored_directive"))
    binary.ignored_directive = json["ignored_directive"].get<SourcePlace>();
}

}  // namespace gpuwhy::model
