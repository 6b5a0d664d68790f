#include <gmock/gmock.h>

#include "planning.h"

namespace instep::plan {
namespace {

using testing::HasSubstr;

class Steps : public Planning {
 protected:
  // On nodes that slurm.conf names, in an order that Slurm keeps.
  void in_plain_job(const std::vector<std::pair<int, int>>& nodes) {
    in_job(nodes);
    for (JobNode& node : facts.job->nodes) node.configured_threads = node.cpus;
    facts.slurm.may_reorder_steps = false;
  }
};

TEST_F(Steps, TasksAreListedUnlessTheyAreManyAndSlurmsOrderIsTheJobs) {
  ask_for(Route::srun);
  in_plain_job(std::vector(32, std::pair(128, 128)));
  EXPECT_THAT(command(), HasSubstr("--distribution=arbitrary"));
  in_plain_job(std::vector(33, std::pair(128, 128)));
  EXPECT_THAT(command(), HasSubstr("--distribution=block --ntasks-per-node=128"));
  count(4200);
  EXPECT_THAT(command(), HasSubstr("--distribution=plane=128"));
  facts.slurm.may_reorder_steps = true;
  EXPECT_THAT(command(), HasSubstr("--distribution=arbitrary"));
}

TEST_F(Steps, AnOldPmi2PluginGetsAListOnlyWhereItWouldMisplaceTasksWithoutOne) {
  facts.library = {.family = Family::mpich, .protocols = {Protocol::pmi}};
  facts.settings.route.value = Route::direct;
  facts.slurm.version = {22, 5, 8};
  in_plain_job({{16, 2}, {2, 2}});
  for (JobNode& node : facts.job->nodes) node.cpus_per_core = 2;
  EXPECT_THAT(command(), HasSubstr("--distribution=arbitrary --nodelist=n1,n1,n2,n2 "));
  facts.job->nodes[0].cpus = 2;
  EXPECT_THAT(command(), HasSubstr("--ntasks-per-node=2"));
  facts.slurm.version = {24, 5, 0};
  EXPECT_THAT(command(), HasSubstr("--distribution=arbitrary"));
}

TEST_F(Steps, AnAgentReservesTheNetworkAndResourcesForAllItsRanks) {
  in_job({{8, 4}, {8, 4}});
  facts.job->components[0].task_resources = "nic:ib:2,tmp:1G,dsp";
  facts.slurm.has_slingshot = true;
  facts.environment = {{"SLURM_NETWORK", "single_node_vni"}};
  EXPECT_THAT(command(), HasSubstr("--gres=nic:ib:8,tmp:4G,dsp:4"));
  EXPECT_THAT(command(), HasSubstr("--network=single_node_vni,depth=8"));
  facts.environment = {{"SLURM_NETWORK", "depth=2"}};
  EXPECT_THAT(command(), testing::Not(HasSubstr("--network")));
}

TEST_F(Steps, AMaskIsGivenOnlyIfEveryNodeIsWholeAndAlike) {
  in_job({{10, 1}, {10, 1}});
  for (JobNode& node : facts.job->nodes) {
    node.cpu_ids = "0-9";
    node.configured_threads = 10;
  }
  facts.slurm.sets_frequency_by_mask = true;
  EXPECT_THAT(command(), HasSubstr("--cpu-bind=none"));
  facts.slurm.has_default_frequency = true;
  EXPECT_THAT(command(), HasSubstr("--cpu-bind=mask_cpu:0x3ff "));
  facts.job->nodes[0].configured_threads = 12;
  EXPECT_THAT(command(), HasSubstr("--cpu-bind=none"));
}

TEST_F(Steps, ALaunchStartsOnItsCallersNodeAndAWorkersStaysThere) {
  in_job({{4, 4}, {4, 4}, {4, 4}});
  facts.machine.name = "n3";
  count(6);
  EXPECT_EQ(nodes(), "113333");
  count(2);
  EXPECT_EQ(nodes(), "33");
  facts.claims = {{"n3", 4, 4}};
  EXPECT_EQ(nodes(), "11");
  facts.job->inside_step = true;
  EXPECT_EQ(nodes(), "33");
  EXPECT_TRUE(make_plan(facts).is_crowded);
  facts.claims.clear();
  facts.request.mapping.order = Mapping::Order::by_node;
  EXPECT_EQ(nodes(), "12");
}

}  // namespace
}  // namespace instep::plan
