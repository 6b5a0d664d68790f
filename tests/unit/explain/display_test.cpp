#include <gmock/gmock.h>

#include "drawn_plan.h"
#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

// Two programs, dealt in turn to the first two of three nodes.
std::string displayed(const Request& request) {
  Plan plan = drawn_plan({2, 1, 0}, 4, 1);
  plan.spec.layout = {};
  for (const int node : {0, 1, 0}) plan.spec.layout.append(node, 1);
  plan.spec.programs = {{1, {"a"}}, {2, {"b"}}};
  return requested_displays({.request = request, .job = Allocation{"47"}}, plan);
}

TEST(Display, NothingUnlessAsked) { EXPECT_EQ(displayed({}), ""); }

TEST(Display, IntelsRankMap) {
  EXPECT_EQ(displayed({.print_rank_map = true}), "(n1:0,2)\n(n2:1)\n\n");
}

TEST(Display, OpenMpi4sAllocationAndMap) {
  EXPECT_EQ(displayed({.display_map = true, .display_allocation = true}),
            "\n======================   ALLOCATED NODES   ======================\n"
            "\tn1: flags=0x11 slots=2 max_slots=0 slots_inuse=0 state=UP\n"
            "\tn2: flags=0x11 slots=1 max_slots=0 slots_inuse=0 state=UP\n"
            "\tn3: flags=0x11 slots=0 max_slots=0 slots_inuse=0 state=UP\n"
            "=================================================================\n"
            " Data for JOB [47,1] offset 0 Total slots allocated 3\n\n"
            " ========================   JOB MAP   ========================\n\n"
            " Data for node: n1\tNum slots: 2\tMax slots: 0\tNum procs: 2\n"
            " \tProcess OMPI jobid: [47,1] App: 0 Process rank: 0 Bound: N/A\n"
            " \tProcess OMPI jobid: [47,1] App: 1 Process rank: 2 Bound: N/A\n\n"
            " Data for node: n2\tNum slots: 1\tMax slots: 0\tNum procs: 1\n"
            " \tProcess OMPI jobid: [47,1] App: 1 Process rank: 1 Bound: N/A\n\n"
            " =============================================================\n");
}

TEST(Display, OpenMpi5sMap) {
  EXPECT_THAT(
      displayed({.dialect = Dialect::openmpi5, .display_map = true}),
      testing::HasSubstr("\nData for node: n2\tNum slots: 1\tMax slots: 0\tNum procs: 1\n"
                         "        Process jobid: instep-47@1 App: 1 Process rank: 1 Bound:"));
}

}  // namespace
}  // namespace instep::explain
