#include "report/suppressions.hpp"

#include <gmock/gmock.h>

#include "format/error.hpp"

namespace gpuwhy::report {
namespace {

using testing::HasSubstr;

bool covers(std::string_view text) {
  const model::Frame inner{{"vendor::Plan::operator[](int)", "", 0},
                           "/opt/my libs/libvendor.so.2.1"};
  const model::Frame outer{{"#step#3", "/src/third_party/fft/plan.c", 120}, "/src/app"};
  const auto suppressions = Suppressions::parse("known", text);
  return Suppressor(suppressions).covers("host-leak", {&inner, &outer});
}

std::string complaint_about(std::string_view text) {
  try {
    Suppressions::parse("known", text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Suppressions, ARuleMatchesAnyFrame) {
  for (const char* rule : {"host-leak", "* module:libvendor.so", "* module:my libs/libv*",
                           "* module: \"libvendor.so\"", "* function:vendor::Plan::operator[]",
                           "* function:*::Plan::*", "* function:#step#3 # why", "* file:plan.c:120",
                           "*\tfile:third_party/*", "* file:/src/third_party/fft/plan.c"}) {
    EXPECT_TRUE(covers(rule)) << rule;
  }
}

TEST(Suppressions, ItMatchesWholeNamesOnly) {
  for (const char* rule :
       {"", "# host-leak", "device-leak", "device-leak module:libvendor.so", "* module:vendor.so",
        "* module:libvendor", "* function:Plan", "* file:plan.c:12", "* file:lan.c", "* file:plan",
        "* function:*Plan*Plan*"}) {
    EXPECT_FALSE(covers(rule)) << rule;
  }
}

TEST(Suppressions, AnyEditorsFileIsRead) {
  for (const char* text : {"\xef\xbb\xbf* file:plan.c\r\n", "\r\n \t\r\n  * file:plan.c \r\n\r\n",
                           "api-error\r* file:plan.c"}) {
    EXPECT_TRUE(covers(text)) << text;
  }
}

TEST(Suppressions, AMistakeIsToldWithItsLine) {
  EXPECT_THAT(complaint_about("\r\n# a\r\nhost-leek\r\n"),
              HasSubstr("known:3: no finding is called \"host-leek\""));
  EXPECT_THAT(complaint_about("host-leak libvendor.so"), HasSubstr("must start with module:"));
  EXPECT_THAT(complaint_about("host-leak module:"), HasSubstr("a name must follow"));
  EXPECT_THAT(complaint_about("host-leak file:a.c:x"), HasSubstr("not a line number"));
  EXPECT_THAT(complaint_about("host-leak file:a.c function:f"), HasSubstr("one place"));
  EXPECT_THAT(complaint_about("*"), HasSubstr("everything"));
  EXPECT_THAT(complaint_about({"\xff\xfe*\0", 4}), HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace gpuwhy::report
