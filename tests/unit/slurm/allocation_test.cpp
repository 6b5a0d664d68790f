#include "slurm/allocation.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "model/error.h"

namespace instep::slurm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// As scontrol prints it, without the lines that nothing reads.
std::string record_text(std::string_view tasks, int cpus_per_task = 1, int per_node = 0,
                        std::string_view more = "") {
  return fmt::format(R"(JobId=7 JobName=my job NodeList=other
   JobState=RUNNING Reason=None Dependency=(null)
   ReqNodeList=(null) ExcNodeList=(null)
   NodeList=n[1-2]
   NumNodes=2 NumCPUs=12 NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*
   Socks/Node=* NtasksPerN:B:S:C={}:0:*:* CoreSpec=*
   MinCPUsNode=1 MinMemoryNode=2G MinTmpDiskNode=0
   Comment=NumTasks=99
{})",
                     tasks, cpus_per_task, per_node, more);
}

Allocation job_with(const std::string& record, Environment variables, bool inside_step = false) {
  variables.insert({{"SLURM_JOB_ID", "7"},
                    {"SLURM_JOB_NODELIST", "n[1-2]"},
                    {"SLURM_JOB_CPUS_PER_NODE", "8,4"}});
  return read_allocation(variables, parse_job_records(record, "7"), inside_step);
}

std::vector<int> tasks_of(const Allocation& job) {
  std::vector<int> tasks;
  for (const JobNode& node : job.nodes) tasks.push_back(node.tasks);
  return tasks;
}

std::string fault_of(const std::string& record, const Environment& variables) {
  try {
    return fmt::format("accepted {} nodes", job_with(record, variables).nodes.size());
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Allocation, KeepsTheTasksAsSlurmLaidThem) {
  const Allocation job =
      job_with(record_text("6", 2), {{"SLURM_TASKS_PER_NODE", "4,2"}, {"SLURM_NTASKS", "6"}});
  EXPECT_THAT(job.nodes, ElementsAre(JobNode{"n1", 8, 4}, JobNode{"n2", 4, 2}));
  EXPECT_THAT(job.components, ElementsAre(JobComponent{2, true, true}));
}

TEST(Allocation, AJobWithNoCountHasATaskForEachCpu) {
  // Releases differ in what the record then says, and an earlier job's count may have survived.
  for (const char* stated : {"2", "N/A", "0"}) {
    const Allocation job =
        job_with(record_text(stated), {{"SLURM_TASKS_PER_NODE", "8,4"}, {"SLURM_NTASKS", "2"}});
    EXPECT_THAT(tasks_of(job), ElementsAre(8, 4));
    EXPECT_FALSE(job.components[0].task_count_named);
  }
}

TEST(Allocation, TheRecordBeatsLeftOverVariables) {
  const Allocation job = job_with(record_text("4"), {{"SLURM_TASKS_PER_NODE", "2(x2)"},
                                                     {"SLURM_NTASKS", "64"},
                                                     {"SLURM_CPUS_PER_TASK", "16"},
                                                     {"SLURM_NTASKS_PER_NODE", "32"}});
  EXPECT_THAT(tasks_of(job), ElementsAre(2, 2));
  EXPECT_EQ(job.components[0].cpus_per_task, 1);
  EXPECT_FALSE(job.components[0].cpus_per_task_named);
}

// 23.02 gets the counts for each node wrong, or leaves SLURM_NTASKS out.
TEST(Allocation, TasksPerNodeComeFromTheRecord) {
  for (const char* stated : {"6", "N/A"}) {
    const Allocation job = job_with(record_text(stated, 1, 3), {{"SLURM_TASKS_PER_NODE", "8,4"}});
    EXPECT_THAT(tasks_of(job), ElementsAre(3, 3));
    EXPECT_TRUE(job.components[0].task_count_named);
  }
}

// 22.05 records eight tasks, and its srun starts six.
TEST(Allocation, TasksPerNodeOnlyBoundATotalThatWasGivenToo) {
  for (const char* recorded : {"6", "8"}) {
    const Allocation job = job_with(record_text(recorded, 1, 4),
                                    {{"SLURM_TASKS_PER_NODE", "4(x2)"}, {"SLURM_NTASKS", "6"}});
    EXPECT_THAT(tasks_of(job), ElementsAre(3, 3)) << recorded;
  }
}

TEST(Allocation, AScriptMayNarrowTheJob) {
  const std::string record =
      record_text("4", 1, 2, "     Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=\n");
  const auto tasks = [&](const Environment& set) { return tasks_of(job_with(record, set)); };
  EXPECT_THAT(tasks({{"SLURM_TASKS_PER_NODE", "1(x2)"}, {"SLURM_NTASKS", "2"}}), ElementsAre(1, 1));
  EXPECT_THAT(tasks({{"SLURM_JOB_NODELIST", "n2"}, {"SLURM_TASKS_PER_NODE", "2"}}),
              ElementsAre(0, 2));
  EXPECT_THAT(tasks({{"SLURM_TASKS_PER_NODE", "4(x2)"}, {"SLURM_NTASKS", "8"}}), ElementsAre(2, 2));
  EXPECT_THAT(tasks({{"SLURM_NODELIST", "old"}, {"SLURM_TASKS_PER_NODE", "1"}}), ElementsAre(2, 2));
}

TEST(Allocation, AJobThatShrankIsReadFromItsRecord) {
  const Allocation job = job_with(
      record_text(
          "6", 1, 2,
          "   ResizeTime=2026-01-01T00:00:00\n     Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=\n"),
      {{"SLURM_JOB_NODELIST", "n[1-3]"},
       {"SLURM_JOB_CPUS_PER_NODE", "2(x3)"},
       {"SLURM_TASKS_PER_NODE", "2(x3)"},
       {"SLURM_NTASKS", "6"}});
  EXPECT_THAT(tasks_of(job), ElementsAre(2, 2));
}

TEST(Allocation, ASuspensionShowsEvenOnceItIsOver) {
  const auto read = [](std::string_view state, std::string_view time) {
    return job_with(fmt::format("JobId=7\n JobState={}\n SuspendTime={} SecsPreSuspend=0\n"
                                " NodeList=n[1-2]\n",
                                state, time),
                    {});
  };
  EXPECT_TRUE(read("SUSPENDED", "2026-01-01T00:00:00").is_suspended);
  EXPECT_FALSE(read("RUNNING", "2026-01-01T00:00:09").is_suspended);
  EXPECT_NE(read("RUNNING", "2026-01-01T00:00:09"), read("RUNNING", "None"));
}

TEST(Allocation, OneThreadOfEachCoreIsRead) {
  const char* record = "JobId=7\n NodeList=n[1-2]\n NumNodes=2 NumTasks=2 ReqB:S:C:T=0:0:*:1\n";
  EXPECT_TRUE(job_with(record, {}).components[0].one_thread_per_core);
  EXPECT_TRUE(job_with("", {{"SLURM_HINT", "nomultithread"}}).components[0].one_thread_per_core);
  EXPECT_FALSE(job_with(record_text("2"), {{"SLURM_HINT", "nomultithread"}})
                   .components[0]
                   .one_thread_per_core);
}

TEST(Allocation, InsideAStepTheWholeJobIsSeen) {
  const Allocation job =
      job_with(record_text("10"), {{"SLURM_TASKS_PER_NODE", "1(x2)"}, {"SLURM_NTASKS", "2"}}, true);
  EXPECT_THAT(tasks_of(job), ElementsAre(6, 4));
}

TEST(Allocation, DetailsStandInForVariablesOfAnotherJob) {
  const Environment stale = {{"SLURM_JOB_NODELIST", "old[1-2]"},
                             {"SLURM_JOB_CPUS_PER_NODE", "64(x2)"}};
  const std::string details =
      "     Nodes=n1 CPU_IDs=0-1,4 Mem=800 GRES=gpu:a100:2(IDX:0,2)\n     Nodes=n2 CPU_IDs=5 "
      "Mem=800 GRES=gpu:1(IDX:0)\n"
      "   TresPerTask=cpu=1,gres/gpu=1\n";
  EXPECT_THAT(job_with(record_text("3", 1, 0, details), stale).nodes,
              ElementsAre(JobNode{"n1", 3, 2, 2, 0, "0-1,4"}, JobNode{"n2", 1, 1, 1, 0, "5"}));
}

TEST(Allocation, NodesAreInTheOrderThatTheVariablesCountThemIn) {
  const std::string details =
      "     Nodes=n2 CPU_IDs=0\n     Nodes=n1 CPU_IDs=0-2\n   TresPerNode=gres/gpu:2,gres/tmp:1\n"
      "   TresPerTask=cpu=1,gres/nic:ib=2\n";
  const Allocation job =
      job_with(record_text("4", 1, 0, details), {{"SLURM_JOB_NODELIST", "n[2,1]"},
                                                 {"SLURM_JOB_CPUS_PER_NODE", "1,3"},
                                                 {"SLURM_TASKS_PER_NODE", "1,3"}});
  EXPECT_THAT(job.nodes,
              ElementsAre(JobNode{"n2", 1, 1, 0, 0, "0"}, JobNode{"n1", 3, 3, 0, 0, "0-2"}));
  EXPECT_EQ(job.components[0].other_resources, "tmp:1");
  EXPECT_EQ(job.components[0].task_resources, "nic:ib:2");
}

TEST(Allocation, ReadsAHeterogeneousJobFromItsVariables) {
  const Allocation job = job_with("", {{"SLURM_HET_SIZE", "2"},
                                       {"SLURM_JOB_NODELIST_HET_GROUP_0", "a"},
                                       {"SLURM_JOB_CPUS_PER_NODE_HET_GROUP_0", "4"},
                                       {"SLURM_CPUS_PER_TASK_HET_GROUP_0", "4"},
                                       {"SLURM_JOB_NODELIST_HET_GROUP_1", "b"},
                                       {"SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1", "3"}});
  EXPECT_THAT(job.nodes, ElementsAre(JobNode{"a", 4, 1, 0, 0}, JobNode{"b", 3, 3, 0, 1}));
}

TEST(Allocation, FaultsAreNamed) {
  EXPECT_THAT(fault_of("JobId=7\n   JobState=TIMEOUT Reason=x\n", {}),
              HasSubstr("job 7 has ended"));
  EXPECT_THAT(fault_of(record_text("2"), {{"SLURM_TASKS_PER_NODE", "2(x"}}),
              HasSubstr("SLURM_TASKS_PER_NODE is malformed"));
  EXPECT_THAT(fault_of("", {{"SLURM_JOB_CPUS_PER_NODE", "8"}}),
              HasSubstr("does not give the CPUs"));
  EXPECT_THROW(job_id_of({{"SLURM_JOB_ID", "7; ls"}}), Error);
}

TEST(JobRecords, AnArraysOtherTasksAreLeftOut) {
  const auto records = parse_job_records(
      "JobId=8 ArrayJobId=7\n   NodeList=a\nJobId=7 ArrayJobId=7\n   NodeList=b\n", "7");
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].node_list, "b");
}

TEST(EnclosingStep, OnlyANumberedStepOfThisJobCounts) {
  const Environment stale = {{"SLURM_JOB_ID", "7"},
                             {"SLURM_STEP_ID", "3"},
                             {"SLURM_STEP_TASKS_PER_NODE", "1"},
                             {"SLURM_TASKS_PER_NODE", "4"}};
  const auto inside = [&](const char* title) {
    return is_inside_step(stale, parse_step_title(title));
  };
  EXPECT_TRUE(inside("slurmstepd: [7.0]"));
  EXPECT_TRUE(inside("slurmstepd: [7.2+1 stepmgr]"));
  for (const char* title :
       {"slurmstepd: [7.batch]", "slurmstepd: [7.interactive]", "slurmstepd: [6.3]", ""}) {
    EXPECT_FALSE(inside(title)) << title;
  }
}

}  // namespace
}  // namespace instep::slurm
