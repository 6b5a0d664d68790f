#include "mpi/workarounds.h"

#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

namespace instep::workarounds {
namespace {

TEST(Quirks, RowsAreInOrderAndHaveNamesOfTheirOwn) {
  std::set<std::string_view> names;
  for (const Row& row : rows()) {
    EXPECT_EQ(static_cast<std::size_t>(row.workaround), names.size()) << row.name;
    EXPECT_TRUE(names.insert(row.name).second) << row.name;
  }
}

TEST(Quirks, EachHasATestThatTurnsItOff) {
  std::ostringstream tests;
  tests << std::ifstream(TESTS_DIRECTORY "/cluster/test_workarounds.py").rdbuf();
  for (const Row& row : rows())
    EXPECT_NE(tests.str().find("def test_" + std::string(row.name) + "("), std::string::npos)
        << row.name;
}

}  // namespace
}  // namespace instep::workarounds
