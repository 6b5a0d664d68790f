#include <gmock/gmock.h>

#include "mpi/families.h"
#include "mpirun/doctor/doctor_findings.h"

namespace instep::doctor {
namespace {

using Grade = Finding::Grade;
using testing::HasSubstr;

Findings troubles(Findings findings) {
  std::erase_if(findings, [](const Finding& finding) { return finding.grade == Grade::ok; });
  for (const Finding& finding : findings) EXPECT_NE(finding.fix, "") << finding.what;
  return findings;
}

auto is_only(Grade grade, const char* words) {
  return testing::ElementsAre(testing::AllOf(testing::Field(&Finding::grade, grade),
                                             testing::Field(&Finding::what, HasSubstr(words))));
}

SlurmSite healthy_site() {
  return {.srun = "/bin/srun",
          .plugins = {"pmi2", "pmix"},
          .tracker = "cgroup",
          .libpmi2 = "/libpmi2.so"};
}

TEST(Doctor, JudgesSlurm) {
  SlurmSite site = healthy_site();
  EXPECT_TRUE(troubles(judge_slurm(site, "slurm-wlm 20.11.3\n", true)).empty());
  EXPECT_THAT(troubles(judge_slurm(site, "slurm 20.02.7\n", true)),
              is_only(Grade::fault, "20.02.7 is too old"));
  EXPECT_THAT(troubles(judge_slurm(site, "srun: fatal: no conf", true)),
              is_only(Grade::fault, "no conf"));
  site.tracker = "linuxproc";
  EXPECT_TRUE(troubles(judge_slurm(site, "slurm 24.11.1", true)).empty());
  site.tracker = "pgid";
  EXPECT_THAT(troubles(judge_slurm(site, "slurm 24.11.1", true)), is_only(Grade::warning, "pgid"));
  EXPECT_TRUE(troubles(judge_slurm({}, "", false)).empty());
  EXPECT_THAT(troubles(judge_slurm({}, "", true)), is_only(Grade::warning, "srun is not on PATH"));
}

TEST(Doctor, AMissingPluginIsAFaultOnlyWithNoWayRound) {
  Facts facts{.library = mpi::typical(Family::intel), .slurm = healthy_site()};
  facts.slurm.libpmi2.clear();
  EXPECT_THAT(Findings{judge_library(facts)}, is_only(Grade::ok, "the pmix plugin"));
  facts.slurm.plugins = {"pmi2"};
  EXPECT_THAT(troubles({judge_library(facts)}),
              is_only(Grade::fault, "libpmi2 or the pmix plugin"));
  facts.vendor_launcher = "/opt/mpiexec";
  EXPECT_THAT(troubles({judge_library(facts)}), is_only(Grade::warning, "lacks"));
}

TEST(Doctor, AnOldLibraryNeedsItsOwnLauncher) {
  const Facts facts{.library = {Family::openmpi, 2, "2.1.6"}, .slurm = healthy_site()};
  EXPECT_THAT(troubles({judge_library(facts)}), is_only(Grade::fault, "Open MPI before 3.0"));
}

TEST(Doctor, JudgesVariables) {
  EXPECT_TRUE(troubles(judge_variables({{"OMPI_MCA_btl", "^openib,uct"}}, {}, false)).empty());
  EXPECT_THAT(troubles(judge_variables({{"OMPI_MCA_btl", "self,^uct"}}, {}, false)),
              is_only(Grade::fault, "OMPI_MCA_btl"));
  const Environment stale{{"PMI_FD", "5"}, {"PMI_RANK", "0"}};
  EXPECT_THAT(troubles(judge_variables(stale, {}, false)),
              is_only(Grade::warning, "PMI_FD, PMI_RANK"));
  EXPECT_THAT(judge_variables(stale, {{ExtraRule::Action::keep, "PMI_*"}}, false).at(0).fix,
              HasSubstr("env_keep"));
}

TEST(Doctor, NodesWithOneTroubleShareItsFinding) {
  const std::vector<NodeReport> reports{
      {"n1", "64", "mlx5_0"}, {"n2", "64"}, {"n3", "64", "mlx5_0"}, {"n4", "", "mlx5_0"}};
  EXPECT_THAT(troubles(judge_nodes(reports, {})),
              is_only(Grade::fault, "n[1,3]: locked memory is limited to 64 KiB"));
}

TEST(Doctor, ANodeMayLoadAnotherMpi) {
  const MpiLibrary library{.family = Family::mpich, .version = "4.0.2", .in_program = true};
  EXPECT_THAT(troubles(judge_nodes({{.name = "n1", .library = "MPICH 4.0.2"},
                                    {.name = "n2", .library = "Intel MPI 2021.17"}},
                                   library)),
              is_only(Grade::fault, "n2: loads Intel MPI 2021.17, not MPICH 4.0.2"));
}

TEST(Doctor, ASilentNodeIsAFault) {
  const Allocation job{"47", {{"n1"}, {"n2"}, {"n3"}}};
  EXPECT_THAT(troubles(judge_survey(job, {{"n1", {"n1"}}}, "srun: error: timed out\n", {})),
              is_only(Grade::fault, "n[2-3] did not answer: srun: error: timed out"));
}

TEST(Doctor, PrintsEachFixAndTheCounts) {
  EXPECT_EQ(
      format_findings({{Grade::ok, "Slurm", "fine"}, {Grade::fault, "PATH", "wrong", "a\nb"}}),
      "ok       Slurm      fine\n"
      "FAULT    PATH       wrong\n"
      "                    fix: a\n"
      "                         b\n"
      "1 fault, 0 warnings\n");
}

}  // namespace
}  // namespace instep::doctor
