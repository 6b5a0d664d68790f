#include "mpirun/explain/explain.h"

#include <gmock/gmock.h>

#include "drawn_plan.h"
#include "model/text.h"

namespace instep::explain {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Explain, ShowsDecisionsSettingsChangesAndCpus) {
  Facts facts;
  facts.settings.given["route"] = {"srun", "/etc/instep.conf:3"};
  Plan plan = drawn_plan({3, 1, 0, 0}, 8, 2);
  plan.decisions = {{"passed over", "native", "one node"}, {"passed over", "vendor", "not needed"}};
  plan.environment.changes = {
      {"PMI_FD", {}, "stale"}, {"A", "b c", "asked"}, {"PMI_RANK", {}, "stale"}};
  EXPECT_EQ(explain(facts, plan, false),
            "passed over  native: one node\n"
            "             vendor: not needed\n"
            "settings     route = srun: from /etc/instep.conf:3\n"
            "             the others have their defaults\n"
            "environment  unset PMI_FD PMI_RANK: stale\n"
            "             set A='b c': asked\n"
            "layout       4 ranks on 2 of 4 nodes\n"
            "             n1      [0 0|1 1|2 2|. .]  ranks 0-2, 2 CPUs each\n"
            "             n2      [3 3|. . . . . .]  rank 3, 2 CPUs\n"
            "             n[3-4]  [. . . . . . . .]  unused\n");
}

TEST(Explain, ShowsRanksThatShareCpus) {
  EXPECT_THAT(explain({}, drawn_plan({6}, 4, 0), false),
              HasSubstr("n1  [  0-5  ]  ranks 0-5, sharing 4 CPUs\n"));
  EXPECT_THAT(explain({}, drawn_plan({2}, 0, 0), false), HasSubstr("n1  [0-1]  ranks 0-1\n"));
}

TEST(Explain, FoldsNodesThatAreUsedAlike) {
  EXPECT_THAT(explain({}, drawn_plan(std::vector(10'000, 64), 128, 1), false),
              HasSubstr("n[1-10000]  [################................]  10000 x 64 ranks, "
                        "1 CPU each; n1 has ranks 0-63\n"));
}

TEST(Explain, StaysOneScreenForAnIrregularJob) {
  std::vector<int> ranks;
  for (int i = 0; i < 10'000; ++i) ranks.push_back(127 + i % 2);
  Plan plan = drawn_plan(ranks, 128, 1);
  for (int i = 0; i < 500; ++i)
    plan.environment.changes.push_back({"PMI_" + std::to_string(i), {}, "stale"});
  plan.decisions = {{"route", "srun", ""}};
  for (int i = 0; i < 30; ++i) plan.decisions[0].reason += "a long reason ";
  const std::string text = explain({}, plan, false);
  EXPECT_THAT(text, HasSubstr("1273852 ranks on 9991 more nodes"));
  EXPECT_THAT(text, HasSubstr("ranks 1274872-1274999"));
  EXPECT_THAT(text, HasSubstr("PMI_3 and 496 more"));
  EXPECT_LE(split(text, "\n").size(), 24U);
  for (const std::string_view line : split(text, "\n")) EXPECT_LE(line.size(), 100U) << line;
}

TEST(Explain, UsesColourOnlyWhenTold) {
  EXPECT_THAT(explain({}, drawn_plan({1}, 1, 1), false), Not(HasSubstr("\033")));
  EXPECT_THAT(explain({}, drawn_plan({1}, 1, 1), true), HasSubstr("\033[1mlayout\033[0m"));
}

}  // namespace
}  // namespace instep::explain
