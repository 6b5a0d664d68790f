#include "mpi/skipped_probes.h"

#include <gtest/gtest.h>

namespace instep::mpi {
namespace {

Environment skips(NodeDevices devices, NetworkLibraries libraries,
                  const Environment& settings = {}) {
  Environment variables;
  for (const SkippedProbe& probe : probes_to_skip(
           {.family = Family::openmpi, .network_libraries = libraries}, devices, settings))
    variables[probe.variable] = probe.value;
  return variables;
}

TEST(SkippedProbes, EachNeedsItsHardwareToBeAbsent) {
  EXPECT_TRUE(skips({true, false, false}, {true}).empty());
  EXPECT_TRUE(skips({false, false, false}, {true}).contains("UCX_MEM_EVENTS"));
  EXPECT_FALSE(skips({false, true, false}, {true}).contains("UCX_MEM_EVENTS"));
  EXPECT_FALSE(skips({false, false, true}, {true}).contains("UCX_MEM_EVENTS"));
}

TEST(SkippedProbes, LibfabricStaysWherePsm3CouldUseEthernet) {
  EXPECT_EQ(skips({false}, {.has_psm3 = true}), (Environment{{"OMPI_MCA_mtl", "^psm,psm2"}}));
}

TEST(SkippedProbes, NothingIsExcludedTwiceOrFromAChoice) {
  EXPECT_TRUE(skips({false}, {}, {{"OMPI_MCA_mtl", "psm2"}, {"OMPI_MCA_btl", "^uct,ofi"}}).empty());
  EXPECT_TRUE(skips({false}, {}, {{"OMPI_MCA_pml", "cm"}}).empty());
}

}  // namespace
}  // namespace instep::mpi
