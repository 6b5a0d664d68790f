#include "diagnose/doctor/doctor.h"

#include <gmock/gmock.h>

#include "mpi/families.h"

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
          .libpmi2 = "/libpmi2.so",
          .version = {20, 11, 3}};
}

TEST(Doctor, JudgesSlurm) {
  const auto troubles_after = [](auto change) {
    SlurmSite site = healthy_site();
    change(site);
    return troubles(judge_slurm(site, true));
  };
  EXPECT_TRUE(troubles_after([](SlurmSite& site) { site.tracker = "linuxproc"; }).empty());
  EXPECT_THAT(troubles_after([](SlurmSite& site) {
                site.version = {20, 2, 7};
              }),
              is_only(Grade::fault, "20.02.7 is too old"));
  EXPECT_THAT(troubles_after([](SlurmSite& site) { site.trouble = "no conf"; }),
              is_only(Grade::fault, "no conf"));
  EXPECT_THAT(troubles_after([](SlurmSite& site) { site.tracker = "pgid"; }),
              is_only(Grade::warning, "pgid"));
  EXPECT_TRUE(troubles(judge_slurm({}, false)).empty());
  EXPECT_THAT(troubles(judge_slurm({}, true)), is_only(Grade::warning, "srun is not on PATH"));
}

TEST(Doctor, AMissingPluginMattersOnlyToTheSrunRoute) {
  Facts facts{.library = mpi::typical(Family::intel), .slurm = healthy_site()};
  facts.slurm.libpmi2.clear();
  EXPECT_THAT(Findings{judge_library(facts)}, is_only(Grade::ok, "the pmix plugin"));
  facts.slurm.plugins = {"pmi2"};
  EXPECT_THAT(Findings{judge_library(facts)}, is_only(Grade::ok, "libpmi2 or the pmix plugin"));
  facts.settings.route.value = Route::srun;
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
  const Finding room{Grade::ok, "room", "enough"};
  const NodeReport low{{{Grade::fault, "memlock", "64 KiB", "raise it"}, room}};
  const NodeReport high{{{Grade::ok, "memlock", "unlimited"}, room}};
  std::vector<std::string> lines;
  for (const Finding& each : merge_reports({{"n8", high}, {"n9", low}, {"n10", low}}))
    lines.push_back(each.what);
  EXPECT_THAT(lines, testing::ElementsAre("n[9-10]: 64 KiB", "n8: unlimited", "n[8-10]: enough"));
}

TEST(Doctor, APortThatStandsOutIsNamed) {
  const auto beside_a_good_one = [](const char* state, int megabits) {
    return merge_reports({{"n1", {{}, {{"mlx5_0:1", "InfiniBand", "ACTIVE", 200'000}}}},
                          {"n2", {{}, {{"mlx5_0:1", "InfiniBand", state, megabits}}}}});
  };
  EXPECT_TRUE(beside_a_good_one("ACTIVE", 200'000).empty());
  EXPECT_THAT(beside_a_good_one("INIT", 200'000),
              is_only(Grade::fault, "n2: InfiniBand port mlx5_0:1 is INIT"));
  EXPECT_THAT(beside_a_good_one("ACTIVE", 2'500), is_only(Grade::warning, "at 2.5 Gb/s"));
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
