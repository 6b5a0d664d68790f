#include "quirks/quirks.h"

#include <gtest/gtest.h>

#include <set>

namespace instep::quirks {
namespace {

TEST(Quirks, RowsAreInOrderAndHaveNamesOfTheirOwn) {
  std::set<std::string_view> names;
  for (const Row& row : rows()) {
    EXPECT_EQ(static_cast<std::size_t>(row.quirk), names.size()) << row.name;
    EXPECT_TRUE(names.insert(row.name).second) << row.name;
  }
  for (const char* released : {"pmix_relay", "pmix_universe", "ring_fence", "pmix_security",
                               "prrte_padding", "prrte_model", "mpich_segments"}) {
    EXPECT_TRUE(names.contains(released)) << released;
  }
}

TEST(Quirks, OneWithAnEndIsUsedOnlyOnTheVersionsThatItNames) {
  for (const char* version : {"5.0.0", "5.0.7rc2", "5.0.11"})
    EXPECT_TRUE(covers(Quirk::prrte_padding, version_of(version))) << version;
  for (const char* version : {"4.1.8", "5.0.12", "5.1.0", "6.0.0", "", "unknown"})
    EXPECT_FALSE(covers(Quirk::prrte_padding, version_of(version))) << version;
}

TEST(Quirks, OneWithNoEndIsUsedOnLaterAndUnknownVersions) {
  EXPECT_FALSE(covers(Quirk::prrte_model, {4, 1, 8}));
  EXPECT_TRUE(covers(Quirk::prrte_model, {9, 0, 0}));
  EXPECT_TRUE(covers(Quirk::prrte_model, {}));
}

TEST(Quirks, VersionsAreWrittenAsTheirMakersWriteThem) {
  EXPECT_EQ(describe({Software::slurm, {}, {23, 2, 3}}), "Slurm before 23.02.3");
  EXPECT_EQ(describe({Software::pmix, {3, 1}, {7, 1}}), "PMIx from 3.1 before 7.1");
  EXPECT_EQ(describe({Software::slurm}), "Slurm in any version");
}

}  // namespace
}  // namespace instep::quirks
