#include "launcher.h"

namespace instep::cli {
namespace {

TEST(Inspection, NamesOneJob) {
  for (const std::string job : {"4711", "4711_3", "4711+1"}) {
    const CommandLine line = mpich().scanned("--stacks " + job + " --json");
    EXPECT_EQ(line.action, Action::stacks);
    EXPECT_EQ(line.job, job);
    EXPECT_TRUE(line.json);
  }
  EXPECT_EQ(mpich().scanned("--list-ranks=7").action, Action::list_ranks);
}

TEST(Inspection, MistakesAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"--stacks ./app", "not a job's id"},
      {"--stacks 7_", "not a job's id"},
      {"--stacks 7,8", "not a job's id"},
      {"--stacks 7 --list-ranks 7", "give one job"},
      {"--stacks 7 ./app", "start no program"},
      {"--json ./app", "goes with --stacks"},
      {"--stall-timeout soon ./app", "--stall-timeout soon"},
      {"--grace -1 ./app", "--grace -1"},
      {"--summary-file a ./app : --summary-file b ./app", "contradicts"}};
  for (const auto& [command, words] : cases)
    EXPECT_THAT(mpich().refusal(command), HasSubstr(words));
}

TEST(Inspection, ATimeoutsReportsHaveBothOfOpenMpisSpellings) {
  const EndPolicy end = open_mpi5()("--get-stack-traces --report-state-on-timeout a").end;
  EXPECT_TRUE(end.stacks_at_timeout && end.ranks_at_timeout);
  EXPECT_EQ(open_mpi5()("--runtime-options get-stack-traces,report-state-on-timeout a").end, end);
}

}  // namespace
}  // namespace instep::cli
