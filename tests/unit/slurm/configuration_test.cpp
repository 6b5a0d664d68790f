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

TEST(Configuration, GivesSrunsPorts) {
  EXPECT_EQ(site_of("SrunPortRange=60001-63000").first_port, 60001);
  EXPECT_EQ(site_of("srunportrange = 60001-63000\r\n").last_port, 63000);
  EXPECT_EQ(site_of("SrunPortRange           = 0-0").first_port, 0);
}

TEST(Configuration, SaysHowLongASilentNodeLives) {
  EXPECT_EQ(site_of("").slurmd_timeout_seconds, 300);
  EXPECT_EQ(site_of("SlurmdTimeout=0").slurmd_timeout_seconds, 0);
  EXPECT_EQ(site_of("SlurmdTimeout           = 600 sec").slurmd_timeout_seconds, 600);
}

TEST(Configuration, HasSlurmsGrammar) {
  const SlurmSite site = site_of(
      "ClusterName=x MaxTasksPerNode = \"64\" SlurmdTimeout=\\\r\n 9 # SlurmdTimeout=1 \\\n"
      "MpiDefault=a\\#b\n"
      "NodeName = n1 \\ # the first\n  Reason=\"CPUs=1 is wrong\" CPUs = 8 \\\n\tNodeAddr=ten\n");
  EXPECT_EQ(site.max_tasks_per_node, 64);
  EXPECT_EQ(site.slurmd_timeout_seconds, 9);
  EXPECT_EQ(site.default_plugin, "a#b");
  Allocation job{"7", {{"n1", 4}}, {{}}};
  describe_nodes(site.node_lines, job);
  EXPECT_EQ(std::pair(job.nodes[0].configured_threads, job.nodes[0].address),
            std::pair(8, std::string("ten")));
}

TEST(Configuration, ReadsAnIncludedFileInItsPlace) {
  Configuration configuration;
  parse_configuration("ClusterName=Big\nA=1\nB=1\nINCLUDE %c.conf\nB=3", configuration,
                      [&](const std::string& name) {
                        EXPECT_EQ(name, "big.conf");
                        parse_configuration("A=2\nB=2", configuration);
                      });
  EXPECT_EQ(configuration["a"] + configuration["b"], "23");
}

TEST(NodeTable, GivesHostNamesAndThreads) {
  Allocation job{"7", {{"n1", 4, 2, 0, 0, "0-3"}, {"n3", 2, 2, 0, 0, "0-1"}, {"cloud", 2}}, {{}}};
  describe_nodes(site_of("NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2\r\n"
                         "nodename=n[1-2]\tNodeHostname=cn[1-2] NodeAddr=10.0.0.[1-2] # n3\r\n"
                         "NodeName=n3 CPUs=8 ThreadsPerCore=1\nNodeName=bad[")
                     .node_lines,
                 job);
  EXPECT_THAT(job.nodes,
              testing::ElementsAre(JobNode{"n1", 4, 2, 0, 0, "0-3", 2, 16, "cn1", "10.0.0.1"},
                                   JobNode{"n3", 2, 2, 0, 0, "0-1", 1, 8}, JobNode{"cloud", 2}));
}

// The record counts every thread, and stands in for variables that a script has changed.
TEST(NodeTable, AJobThatUsesOneThreadOfEachCoreCountsCores) {
  for (const int cpus : {8, 16}) {
    Allocation job{"7", {{"n1", cpus, 2, 0, 0, "0-15"}}, {{4, true, true, true}}};
    describe_nodes({"NodeName=n1 CPUs=128 ThreadsPerCore=2"}, job);
    EXPECT_EQ(job.nodes[0].cpus, 8);
    EXPECT_EQ(job.nodes[0].cpus_per_core, 1);
  }
}

TEST(NodeTable, TasksPerCoreAreKeptWhereTheJobsCoresAllow) {
  const auto dealt = [](int first, const char* per_core) {
    Allocation job{"7", {{"n1", 16, first, 0, 0, "", 2}, {"n2", 2, 2, 0, 0, "", 2}}, {{}}};
    keep_tasks_per_core({{"SLURM_NTASKS_PER_CORE", per_core}}, job);
    return std::pair(job.nodes[0].tasks, job.nodes[1].tasks);
  };
  EXPECT_EQ(dealt(7, "1"), std::pair(8, 1));
  EXPECT_EQ(dealt(7, "2"), std::pair(7, 2));
  EXPECT_EQ(dealt(16, "1"), std::pair(16, 2));
}

TEST(SrunMessages, OnlyNewsIsPassedOn) {
  EXPECT_EQ(classify("srun: error: n2: tasks 2-3: Terminated"), SrunMessage::task_failed);
  EXPECT_EQ(classify("slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT 12:00 ***"),
            SrunMessage::routine);
  EXPECT_EQ(
      classify("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***"),
      SrunMessage::other);
  EXPECT_EQ(classify("srun: error: task 0 launch failed: Slurmd could not execve job"),
            SrunMessage::other);
  EXPECT_EQ(classify("srun: error: Node failure on n2"), SrunMessage::other);
}

}  // namespace
}  // namespace instep::slurm
