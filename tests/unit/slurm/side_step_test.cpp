#include "slurm/side_step.h"

#include <gmock/gmock.h>

#include "model/error.h"

namespace instep::slurm {
namespace {

TEST(SideStep, FindsTheJobBehindAnyFormOfItsId) {
  EXPECT_EQ(running_components("job 52 47_3 RUNNING 2 1000 100\n", "47_3").at(0).id, "52");
  const auto parts =
      running_components("job 47 47+0 RUNNING 1 1000 100\njob 48 47+1 RUNNING 8 1000 100\n", "47");
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_EQ(std::pair(parts[0].user, parts[0].user_group), std::pair(1000U, 100U));
  EXPECT_THAT(side_step_command(parts[1], "stacks"),
              testing::IsSupersetOf({"--jobid=47", "--het-group=1", "--nodes=8"}));
}

TEST(SideStep, RefusesWhatIsNotOneRunningJob) {
  const std::pair<const char*, const char*> rows[] = {
      {"", "does not list job 47"},
      {"slurm_load_jobs error: Invalid job id specified\n", "Invalid job id"},
      {"job 47 47 PENDING 2 1000 100\n", "pending"},
      {"job 48 47_1 RUNNING 1 1000 100\njob 47 47_2 RUNNING 1 1000 100\n", "is an array"}};
  for (const auto& row : rows) {
    EXPECT_THAT([&] { running_components(row.first, "47"); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(row.second)));
  }
}

TEST(SideStep, IsNotShapedByTheCallersOwnJob) {
  EXPECT_EQ(
      outsiders_environment({{"SLURM_CONF", "f"}, {"SLURM_NTASKS", "9"}, {"SQUEUE_USERS", "x"}}),
      (Environment{{"SLURM_CONF", "f"}}));
}

}  // namespace
}  // namespace instep::slurm
