#include "launch/binder.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "os/topology.h"
#include "place/binding.h"

namespace instep::launch {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::ExitedWithCode;

// The real hwloc module, reading a node that is not there.
class SyntheticNode : public testing::Test {
 protected:
  void SetUp() override { describe("package:2 numa:2 l3cache:1 core:2 pu:2(indexes=2*8:1*2)"); }
  void TearDown() override { unsetenv("HWLOC_SYNTHETIC"); }
  static void describe(const char* shape) { setenv("HWLOC_SYNTHETIC", shape, 1); }

  const CpuSet everything{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
};

TEST_F(SyntheticNode, IsReadInLogicalOrder) {
  const Topology topology = os::load_topology();
  ASSERT_EQ(topology.threads.size(), 16U);
  EXPECT_EQ(topology.threads[11], (Topology::Thread{13, {11, 5, -1, -1, 2, 2, 1, 0}, 2}));
  EXPECT_EQ(std::getenv("HWLOC_PLUGINS_PATH"), nullptr);
}

TEST_F(SyntheticNode, WithoutCoresOrPackagesStillHasThem) {
  describe("pu:3");
  const Topology topology = os::load_topology();
  EXPECT_EQ(place::count_parts(topology, Level::core), 3);
  EXPECT_EQ(place::count_parts(topology, Level::numa), 1);
  EXPECT_EQ(place::count_parts(topology, Level::package), 1);
}

TEST_F(SyntheticNode, SeatsHaveCpusMemoryAndAReport) {
  const Binding binding{.map_by = Parts{Level::package},
                        .memory = {MemoryPolicy::Kind::bind},
                        .report = Binding::Report::openmpi5};
  const auto seats = seat_ranks(binding, Dialect::openmpi5, everything, {4, 5}, "n2");
  EXPECT_THAT(seats.at(1).cpus, ElementsAre(4, 5, 6, 7, 12, 13, 14, 15));
  EXPECT_THAT(seats[1].memory.numa_nodes, ElementsAre(2, 3));
  EXPECT_THAT(seats[1].report, EndsWith("] Rank 5 bound to package[1][core:L4-7]\n"));
}

TEST_F(SyntheticNode, AReportAloneShowsWhatSlurmBound) {
  const auto seats =
      seat_ranks({.report = Binding::Report::openmpi5}, Dialect::openmpi5, {1, 9}, {0}, "n1");
  EXPECT_TRUE(seats.at(0).cpus.empty());
  EXPECT_THAT(seats[0].report, EndsWith("] Rank 0 bound to package[0][core:L1]\n"));
}

TEST(RealNode, HwlocAndSysfsAgreeOnTheCores) {
  const Topology topology = os::load_topology();
  CpuSet cpus;
  for (const auto& thread : topology.threads) cpus.push_back(thread.cpu);
  EXPECT_EQ(os::count_cores(cpus), place::count_parts(topology, Level::core));
  EXPECT_THAT(os::allowed_cpus(), testing::IsSubsetOf(cpus));
}

TEST(SeatTakerDeathTest, BindsTheProcess) {
  const Seat seat{{os::allowed_cpus().back()}};
  EXPECT_EXIT(_exit(SeatTaker(seat).take() && os::allowed_cpus() == seat.cpus ? 0 : 1),
              ExitedWithCode(0), "");
}

TEST(SeatTakerDeathTest, FailsOnWhatTheNodeLacks) {
  EXPECT_FALSE(SeatTaker(Seat{{65000}}).take());
  EXPECT_FALSE(SeatTaker(Seat{{}, {MemoryPolicy::Kind::bind, {1000}}}).take());
}

}  // namespace
}  // namespace instep::launch
