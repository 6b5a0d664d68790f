#include "slurm/hostlist.h"

#include <gmock/gmock.h>

#include <random>

#include "model/error.h"

namespace instep::slurm {
namespace {

using testing::ElementsAre;

TEST(Hostlist, ReadsTheWholeGrammar) {
  EXPECT_THAT(expand_hostlist("n[08-10,7],login gpu1"),
              ElementsAre("n08", "n09", "n10", "n7", "login", "gpu1"));
  EXPECT_THAT(expand_hostlist("r[1-2]n[9-10]-ib"),
              ElementsAre("r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"));
}

TEST(Hostlist, RefusesWhatIsMalformedOrHuge) {
  for (const char* list :
       {"n[1-", "n1]", "n[]", "n[3-1]", "n[a]", "n[1-2-3]", "a/b", "n[0-999999999999]",
        "a[1-1000]b[1-1000]c[1-1000]", "n[1-99999999999999999999]"}) {
    EXPECT_THROW(expand_hostlist(list), Error) << list;
  }
}

TEST(Hostlist, CompressionKeepsNamesAndOrder) {
  EXPECT_EQ(compress_hostlist({"n1", "n2", "n3", "n5", "login", "g09", "g10"}),
            "n[1-3,5],login,g[09-10]");
  std::mt19937 random(4);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<std::string> names(1 + random() % 8);
    for (std::string& name : names) {
      name = std::array{"n", "n0", "x-", ""}[random() % 4] + std::to_string(8 + random() % 4);
      if (random() % 8 == 0) name += "a";
    }
    ASSERT_EQ(expand_hostlist(compress_hostlist(names)), names);
  }
}

TEST(Counts, AreRunLengthCoded) {
  EXPECT_THAT(expand_counts("4(x2),2"), ElementsAre(4, 4, 2));
  EXPECT_EQ(compress_counts({4, 4, 2}), "4(x2),2");
  for (const char* counts : {"4(x", "4(x0)", "(x2)", "-1", "four", "1(x99999999999)", "70000"}) {
    EXPECT_THROW(expand_counts(counts), Error) << counts;
  }
}

}  // namespace
}  // namespace instep::slurm
