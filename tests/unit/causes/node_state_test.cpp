#include "diagnose/causes/node_state.h"

#include "../fake_root.h"

namespace instep::diagnose {
namespace {

using NodeState = FakeRoot;

TEST_F(NodeState, CountsTheKillsOfEveryTaskUnderCgroupVersion1) {
  const std::string step = "/slurm/uid_7/job_4/step_0";
  write("/proc/self/cgroup", "5:memory:" + step + "/task_0\n");
  write("/sys/fs/cgroup/memory" + step + "/task_0/memory.oom_control", "oom_kill 0\n");
  write("/sys/fs/cgroup/memory" + step + "/task_3/memory.oom_control", "oom_kill 1\n");
  write("/sys/fs/cgroup/memory" + step + "/memory.limit_in_bytes", "1048576\n");
  EXPECT_EQ(memory_of_group(root).kills, 1);
  EXPECT_EQ(memory_of_group(root).limit_bytes, 1048576);
}

}  // namespace
}  // namespace instep::diagnose
