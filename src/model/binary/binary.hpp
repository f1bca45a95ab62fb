// The device code and target regions in an executable or library. The file is only read, never
// loaded or run.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "format/vocabulary.hpp"
#include "model/symbols/frame.hpp"

namespace gpuwhy::model {

using format::Toolchain;
class ElfFile;

// These numbers are saved: only append.
enum class Vendor : uint8_t { kOther, kNvidia, kAmd, kCpu };
enum class ImageKind : uint8_t { kGcc, kClang, kCuda };

struct DeviceImage {
  ImageKind kind{};
  Vendor vendor{};
  std::string architecture;     // such as sm_90a, gfx90a or x86_64
  bool is_portable = false;     // PTX or bitcode, which is compiled for the GPU at run time
  bool has_cuda13_elf = false;  // CUDA 13's assembler changed the layout of a cubin's header

  auto operator<=>(const DeviceImage&) const = default;
};

struct Compiler {
  std::string name;  // GCC, Clang or NVHPC; empty if the file does not say
  uint32_t major = 0;
  std::string banner;
};

struct Binary {
  std::string build_id;
  Compiler compiler;
  std::optional<Toolchain> toolchain;  // if it has target constructs
  std::vector<SourcePlace> regions;
  std::vector<DeviceImage> images;
  bool is_for_gpu = false;  // it holds device code, or needs a library that does
  bool is_openacc = false;  // its regions, or its ignored directive, are OpenACC's
  // An offload directive in its source that was compiled without the flag for it.
  std::optional<SourcePlace> ignored_directive;
  std::string directive_condition;         // the #if line, if that left the directive out instead
  std::vector<std::string> debug_sources;  // those that nvcc compiled with -G
  // These two are not saved.
  std::vector<std::string> needed;
  std::vector<std::string> run_paths;

  // The regions of NVIDIA's HPC compilers cannot be listed.
  [[nodiscard]] bool is_nvhpc() const { return compiler.name == "NVHPC"; }
  // Clang makes a device image whenever it is given an offload target.
  [[nodiscard]] bool has_only_empty_images() const {
    return !toolchain && !images.empty() &&
           std::ranges::all_of(images, [](auto& each) { return each.kind == ImageKind::kClang; });
  }
  [[nodiscard]] bool may_offload() const { return toolchain || is_nvhpc(); }
};

// Throws Error, naming the file and what is wrong with it.
Binary read_binary(const std::string& path);
// Much faster than read_binary.
bool holds_or_needs_gpu_code(const ElfFile& file);
// Whether the path is a regular file that starts with the ELF magic number.
bool looks_like_elf(const std::string& path);

void to_json(nlohmann::json& json, const Binary& binary);
void from_json(const nlohmann::json& json, Binary& binary);

}  // namespace gpuwhy::model
