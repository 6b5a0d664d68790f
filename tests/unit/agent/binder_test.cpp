#include "agent/binder.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "binding/binding.h"
#include "hardware/topology.h"
#include "os/own_process.h"

namespace instep::agent {
namespace {

using testing::EndsWith;

Environment no_variables(const Program&) { return {}; }

// The real hwloc module, reading a node that is not there.
class SyntheticNode : public testing::Test {
 protected:
  void SetUp() override { describe("package:2 numa:2 l3cache:1 core:2 pu:2(indexes=2*8:1*2)"); }
  void TearDown() override { unsetenv("HWLOC_SYNTHETIC"); }
  static void describe(const char* shape) { setenv("HWLOC_SYNTHETIC", shape, 1); }

  Assignment assignment{
      .environment = {{"HWLOC_SYNTHETIC", "set"}},
      .spec = {.dialect = Dialect::openmpi5, .binding = {.report = Binding::Report::openmpi5}},
      .node = {"n2"}};
};

TEST_F(SyntheticNode, IsReadInLogicalOrder) {
  const Topology topology = hardware::load_topology();
  ASSERT_EQ(topology.threads.size(), 16U);
  EXPECT_EQ(topology.threads[11], (Topology::Thread{13, {11, 5, -1, -1, 2, 2, 1, 0}, 2}));
  EXPECT_EQ(std::getenv("HWLOC_PLUGINS_PATH"), nullptr);
}

TEST_F(SyntheticNode, WithoutCoresOrPackagesStillHasThem) {
  describe("pu:3");
  const Topology topology = hardware::load_topology();
  EXPECT_EQ(binding::count_parts(topology, Level::core), 3);
  EXPECT_EQ(binding::count_parts(topology, Level::numa), 1);
  EXPECT_EQ(binding::count_parts(topology, Level::package), 1);
}

TEST_F(SyntheticNode, AnAskedBindingIsReportedAndNotAppliedToAnotherMachine) {
  assignment.spec.binding.map_by = Parts{Level::package};
  const auto placements = Binder(assignment, {0}).place({4, 5}, no_variables).placements;
  EXPECT_THAT(placements.at(1).report, EndsWith("] Rank 5 bound to package[1][core:L4-7]\n"));
  EXPECT_TRUE(placements[1].cpus.empty());
}

TEST_F(SyntheticNode, RanksAreToldThePartsThatTheyAreBoundTo) {
  assignment.spec.binding.cpus_per_rank = 2;
  const auto localities = Binder(assignment, {0}).place({3, 4, 5}, no_variables).localities;
  ASSERT_EQ(localities.size(), 3U);
  EXPECT_EQ(localities[1].package_rank, 1);
  EXPECT_EQ(localities[2].rank, 5);
  EXPECT_EQ(localities[2].package_rank, 0);
  EXPECT_THAT(localities[2].parts, testing::MatchesRegex("SK1:.*CR4-5:HT8-11:NM.*"));
}

TEST_F(SyntheticNode, SharesStayInsideTheJobsCpus) {
  assignment.spec.in_job = assignment.spec.binds_shares = true;
  assignment.node.job = {4, "4-7", 16};
  const auto placements = Binder(assignment, {0}).place({0, 1}, no_variables).placements;
  EXPECT_THAT(placements.at(0).report, EndsWith("bound to package[0][core:L2]\n"));
  EXPECT_THAT(placements.at(1).report, EndsWith("bound to package[0][core:L3]\n"));
}

TEST_F(SyntheticNode, ASliceTakesTheCpusThatItClaimed) {
  assignment.spec.in_job = assignment.spec.binds_shares = true;
  assignment.node.job = {8, "8-15", 16};
  assignment.node.claimed = {6, 7};
  EXPECT_THAT(Binder(assignment, {0}).place({0}, no_variables).placements.at(0).report,
              EndsWith("bound to package[1][core:L7]\n"));
}

TEST_F(SyntheticNode, NothingIsBoundWhereTheJobsCpusAreUnknown) {
  assignment.spec.in_job = true;
  assignment.spec.binding.bind_to = Parts{Level::core};
  assignment.node.job = {2, "", 16};
  const PlacedRanks placed = Binder(assignment, {0}).place({0}, no_variables);
  EXPECT_THAT(placed.placements.at(0).report, testing::HasSubstr("not bound"));
  EXPECT_TRUE(placed.localities.empty());
  EXPECT_THAT(placed.warning, testing::HasSubstr("which CPUs"));
}

TEST(RealNode, SpawnedRanksTakeTheIdlestCore) {
  Assignment assignment;
  assignment.spec.binds_shares = true;
  const CpuSet allowed = os::allowed_cpus();
  Binder binder(assignment, allowed);
  std::vector<CpuSet> taken;
  CpuSet all;
  for (int core = 0; core < hardware::count_cores(allowed); ++core) {
    taken.push_back(binder.place_spawned().cpus);
    all.insert(all.end(), taken.back().begin(), taken.back().end());
  }
  EXPECT_THAT(all, testing::UnorderedElementsAreArray(allowed));
  binder.vacate(taken.back());
  EXPECT_EQ(binder.place_spawned().cpus, taken.back());
}

TEST(RealNode, HwlocAndSysfsAgreeOnTheCores) {
  const Topology topology = hardware::load_topology();
  CpuSet cpus;
  for (const auto& thread : topology.threads) cpus.push_back(thread.cpu);
  EXPECT_EQ(hardware::count_cores(cpus), binding::count_parts(topology, Level::core));
  EXPECT_THAT(os::allowed_cpus(), testing::IsSubsetOf(cpus));
}

}  // namespace
}  // namespace instep::agent
