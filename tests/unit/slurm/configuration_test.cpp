#include "slurm/configuration.h"

#include <gmock/gmock.h>

#include "slurm/srun_messages.h"

namespace instep::slurm {
namespace {

SlurmSite site_of(std::string_view text) {
  Configuration configuration;
  parse_configuration(text, configuration);
  SlurmSite site;
  describe_site(configuration, site);
  return site;
}

TEST(Configuration, SaysWhomSlurmSignals) {
  EXPECT_FALSE(site_of("").signals_every_process);
  EXPECT_FALSE(site_of("#ProctrackType=proctrack/pgid").signals_every_process);
  EXPECT_EQ(site_of("proctracktype = proctrack/LinuxProc\r\n").tracker, "linuxproc");
  EXPECT_TRUE(site_of("ProctrackType=proctrack/pgid").signals_every_process);
  EXPECT_TRUE(
      site_of("ProctrackType=proctrack/cgroup\nSignalChildrenProcesses=yes").signals_every_process);
}

TEST(Configuration, SaysWhetherSlurmBinds) {
  EXPECT_FALSE(site_of("TaskPlugin=task/cgroup").binds_tasks);
  EXPECT_TRUE(site_of("TaskPlugin=task/cgroup\nConstrainCores=yes").binds_tasks);
  EXPECT_TRUE(site_of("TaskPlugin              = task/cgroup,task/affinity").binds_tasks);
}

TEST(Plugins, AreReadInEveryReleasesLayout) {
  const auto expected = testing::ElementsAre("none", "pmi2", "pmix", "pmix_v4");
  EXPECT_THAT(parse_plugin_list(
                  "srun: MPI types are...\nsrun: pmi2\nsrun: none\nsrun: pmix_v4\nsrun: pmix\n"),
              expected);
  EXPECT_THAT(parse_plugin_list("MPI plugin types are...\n\tnone\n\tpmix\n\tpmi2\nspecific pmix "
                                "plugin versions available: pmix_v4\n"),
              expected);
  EXPECT_THAT(plugins_in({"mpi_pmix_v4.so", "mpi_pmi2.so", "task_none.so", "mpi_pmi2.la",
                          "mpi_none.so", "mpi_pmix.so"}),
              expected);
}

TEST(SrunMessages, OnlyNewsIsPassedOn) {
  EXPECT_EQ(classify("srun: error: n2: tasks 2-3: Terminated"), SrunMessage::task_failed);
  EXPECT_EQ(classify("slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT 12:00 ***"),
            SrunMessage::routine);
  EXPECT_EQ(
      classify("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***"),
      SrunMessage::other);
  EXPECT_EQ(classify("srun: error: Node failure on n2"), SrunMessage::other);
  EXPECT_EQ(classify("srun: error: Unable to create step for job 7: Requested nodes are busy"),
            SrunMessage::step_refused);
  EXPECT_EQ(classify("srun: Cancelled pending job step with signal 14"),
            SrunMessage::wait_cancelled);
}

}  // namespace
}  // namespace instep::slurm
