#include "model/text.h"

#include <gtest/gtest.h>

namespace instep {
namespace {

TEST(Text, ControlCharactersAreEscaped) {
  EXPECT_EQ(quote("a\x1b[2J'\\\n"), R"($'a\x1b[2J\'\\\x0a')");
  EXPECT_EQ(quote("\u009b2J"), R"($'\xc2\x9b2J')");
  EXPECT_EQ(quote("\u00e9 \u201b"), "'\u00e9 \u201b'");
  EXPECT_EQ(printable("a\tb\r\x7f\n\u00a3"), "a\tb\\x0d\\x7f\n\u00a3");
}

}  // namespace
}  // namespace instep
