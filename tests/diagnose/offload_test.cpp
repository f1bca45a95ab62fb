#include <gmock/gmock.h>

#include "diagnose/offload/situation.hpp"

namespace gpuwhy::test {
namespace {

using diagnose::Cause;
using model::ImageKind;
using model::Toolchain;
using model::Vendor;
using testing::ElementsAre;
using testing::HasSubstr;

// A GCC build that works, on an H100. Each test breaks it.
class Offload : public testing::Test {
 protected:
  [[nodiscard]] std::vector<Cause> causes() const { return diagnose::causes_in(situation); }
  void use_clang(uint32_t major, model::DeviceImage image) {
    binary = {.compiler = {"Clang", major}, .images = {std::move(image)}};
    situation.setup = {.toolchain = Toolchain::kLlvm, .driver_loaded = true};
  }

  model::Machine machine{
      .system = "debian", .gpus = {{Vendor::kNvidia, "H100", "sm_90"}}, .cuda_version = 13000};
  model::Binary binary{.compiler = {"GCC", 12},
                       .images = {{ImageKind::kGcc, Vendor::kNvidia, "sm_80", true}}};
  diagnose::Situation situation{.file = "model.so",
                                .binary = &binary,
                                .machine = &machine,
                                .setup = {Toolchain::kGcc, 1, true, true},
                                .has_image = true};
};

TEST_F(Offload, AWorkingBuildHasNoCause) { EXPECT_THAT(causes(), ElementsAre()); }

TEST_F(Offload, CausesComeInTheOrderOfTheContract) {
  situation.has_image = false;
  situation.variables["OMP_TARGET_OFFLOAD"] = "Disabled";
  situation.setup = {Toolchain::kGcc};
  machine = {};
  EXPECT_THAT(causes(), ElementsAre(Cause::kNoDeviceImage, Cause::kDisabledByEnvironment,
                                    Cause::kNoPlugin, Cause::kNoDriver));
}

TEST_F(Offload, APluginThatWasNeverLookedForIsNotMissing) {
  situation.variables["OMP_TARGET_OFFLOAD"] = "disabled";
  situation.setup = {.toolchain = Toolchain::kGcc, .plugin = "/lib/libgomp-plugin-nvptx.so.1"};
  EXPECT_THAT(causes(), ElementsAre(Cause::kDisabledByEnvironment));
}

TEST_F(Offload, ADriverIgnoresTheListFromItsFirstBadEntry) {
  for (const char* hides : {"", "-1", "1", "none,0"}) {
    situation.variables["CUDA_VISIBLE_DEVICES"] = hides;
    EXPECT_THAT(situation.hiding_variable(), HasSubstr("CUDA_VISIBLE_DEVICES=")) << hides;
  }
  for (const char* shows : {"0", "0,7", "GPU-8932f937"}) {
    situation.variables["CUDA_VISIBLE_DEVICES"] = shows;
    EXPECT_EQ(situation.hiding_variable(), "") << shows;
  }
}

TEST_F(Offload, OnlyAnOldClangCannotReadWhatCuda13Assembled) {
  const model::DeviceImage image{ImageKind::kClang, Vendor::kNvidia, "sm_90", false, true};
  use_clang(19, image);
  EXPECT_THAT(causes(), ElementsAre(Cause::kImageRejected));
  use_clang(21, image);
  situation.setup.devices = 1;
  EXPECT_THAT(causes(), ElementsAre());
}

TEST_F(Offload, CodeForAnotherVendorGetsFlagsForThisGpu) {
  use_clang(19, {ImageKind::kClang, Vendor::kNvidia, "sm_90"});
  machine = {.gpus = {{Vendor::kAmd, "MI250", "gfx90a"}}};
  ASSERT_THAT(causes(), ElementsAre(Cause::kArchitectureMismatch));
  EXPECT_THAT(fix_for(causes()[0], situation), HasSubstr("--offload-arch=gfx90a"));
}

bool runs_on(const char* gpu, const char* built, bool is_ptx = false) {
  return diagnose::fits({ImageKind::kCuda, Vendor::kNvidia, built, is_ptx},
                        {Vendor::kNvidia, "", gpu});
}

TEST(Image, MachineCodeRunsOnLaterChipsOfItsFamily) {
  EXPECT_TRUE(runs_on("sm_86", "sm_80"));
  EXPECT_FALSE(runs_on("sm_80", "sm_86"));
  EXPECT_FALSE(runs_on("sm_90", "sm_80"));
}

TEST(Image, PtxRunsOnAllLaterChipsUnlessItsSuffixNarrowsThat) {
  EXPECT_TRUE(runs_on("sm_120", "sm_80", true));
  EXPECT_FALSE(runs_on("sm_75", "sm_80", true));
  EXPECT_TRUE(runs_on("sm_90", "sm_90a", true));
  EXPECT_FALSE(runs_on("sm_100", "sm_90a", true));
  EXPECT_TRUE(runs_on("sm_103", "sm_100f", true));
  EXPECT_FALSE(runs_on("sm_120", "sm_100f", true));
}

}  // namespace
}  // namespace gpuwhy::test
