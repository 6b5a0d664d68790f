#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "planning.h"

namespace instep::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The launches of one job, as its ledger would hold them.
class Sharing : public Planning {
 protected:
  Plan plan_beside_others(int ranks) {
    facts.claims.clear();
    for (const Claims& held : running)
      facts.claims.insert(facts.claims.end(), held.begin(), held.end());
    count(ranks);
    return make_plan(facts);
  }

  Plan launch(int ranks) {
    Plan plan = plan_beside_others(ranks);
    running.push_back(plan.claims);
    return plan;
  }

  std::vector<int> ranks_by_node() const {
    std::vector<int> ranks(facts.job->nodes.size());
    for (const Claims& held : running) {
      for (const NodeClaim& claim : held) ranks[claim.node.back() - '1'] += claim.ranks;
    }
    return ranks;
  }

  // How many launches hold each of the job's CPUs.
  std::vector<int> holders() const {
    std::vector<int> all;
    for (const JobNode& node : facts.job->nodes) {
      const auto first = std::ssize(all);
      all.resize(first + node.cpus);
      for (const Claims& held : running) {
        for (const NodeClaim& claim : held) {
          if (claim.node != node.name) continue;
          for (int cpu = 0; cpu < node.cpus; ++cpu) {
            all[first + cpu] += claim.cpus.empty() || std::ranges::count(claim.cpus, cpu) > 0;
          }
        }
      }
    }
    return all;
  }

  std::vector<Claims> running;
};

TEST_F(Sharing, SlicesFillNodesInOrderAndThenSpreadEvenlyWithAWarning) {
  in_job({{4, 4}, {4, 4}, {4, 4}});
  for (int i = 0; i < 12; ++i) {
    const Plan plan = launch(2);
    EXPECT_EQ(plan.is_crowded, i >= 6);
    if (i < 6) {
      EXPECT_EQ(plan.nodes[i / 2].ranks, 2);
      EXPECT_THAT(plan.warnings, IsEmpty());
    } else {
      EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("--queue")));
    }
  }
  EXPECT_THAT(ranks_by_node(), ElementsAre(8, 8, 8));
  EXPECT_THAT(holders(), testing::Each(2));
}

TEST_F(Sharing, LaunchesInAJobOfWholeNodesSpreadOverThem) {
  in_job({{8, 8}, {8, 8}, {8, 8}}, {1, false, false});
  for (int i = 0; i < 6; ++i) EXPECT_FALSE(launch(4).is_crowded);
  EXPECT_THAT(ranks_by_node(), ElementsAre(8, 8, 8));
}

TEST_F(Sharing, TwoSlicesOfANodeGetTheirOwnCpus) {
  in_job({{2, 2}});
  EXPECT_THAT(launch(1).nodes[0].claimed, ElementsAre(0));
  EXPECT_THAT(launch(1).nodes[0].claimed, ElementsAre(1));
}

TEST_F(Sharing, SlicesTakeWholeCoresOrElseIdleOnesFirst) {
  in_job({{4, 2}});
  facts.job->nodes[0].cpus_per_core = 2;
  EXPECT_THAT(launch(1).nodes[0].claimed, ElementsAre(0, 1));
  EXPECT_THAT(launch(1).nodes[0].claimed, ElementsAre(2, 3));
  running.clear();
  facts.job->nodes[0].tasks = 4;
  for (const int cpu : {0, 2, 1, 3}) EXPECT_THAT(launch(1).nodes[0].claimed, ElementsAre(cpu));
}

TEST_F(Sharing, ASliceGetsTheCoresAndSocketsThatItNames) {
  in_job({{8, 8}});
  facts.job->nodes[0].cpus_per_core = 2;
  facts.request.binding.bind_to = Parts{Level::core};
  EXPECT_THAT(plan_beside_others(2).nodes[0].claimed, ElementsAre(0, 1, 2, 3));
  facts.request.binding.map_by = Parts{Level::package};
  EXPECT_THAT(launch(2).nodes[0].claimed, IsEmpty());
  EXPECT_EQ(launch(2).nodes[0].claimed.size(), 4);
}

TEST_F(Sharing, NamedHostsAreKeptWhateverTheyHold) {
  in_job({{1, 1}, {1, 1}});
  hosts({"n1"});
  launch(1);
  const Plan second = launch(1);
  EXPECT_EQ(second.nodes[0].ranks, 1);
  EXPECT_TRUE(second.is_crowded);
}

TEST_F(Sharing, ALaunchInsideARankIsNotCrowdedByItsParent) {
  in_job({{2, 2}});
  launch(2);
  facts.job->is_nested = true;
  EXPECT_FALSE(launch(1).is_crowded);
}

TEST_F(Sharing, ClaimsOnNodesThatTheJobGaveUpDoNotCount) {
  in_job({{2, 2}});
  running = {{{"n9", 2, 2, {5, 7}}}};
  EXPECT_FALSE(launch(2).is_crowded);
}

// Launches of any size start and end in any order.
TEST_F(Sharing, NoLaunchSharesACpuWhileOneIsFree) {
  std::mt19937 random(6);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 120; ++trial) {
    const int width = up_to(3);
    std::vector<std::pair<int, int>> shape(up_to(4));
    int tasks = 0;
    for (auto& node : shape) {
      tasks += node.second = up_to(4);
      node.first = node.second * width;
    }
    in_job(shape, {width, width > 1, true});
    running.clear();
    for (int event = 0; event < 20; ++event) {
      if (!running.empty() && up_to(2) == 1) {
        running.erase(running.begin() + up_to(static_cast<int>(running.size())) - 1);
        continue;
      }
      const auto free_before = std::ranges::count(holders(), 0);
      const int ranks = up_to(up_to(tasks));
      const Plan plan = launch(ranks);
      SCOPED_TRACE(testing::Message() << "trial " << trial << ", event " << event);
      ASSERT_EQ(plan.spec.layout.size(), ranks);
      ASSERT_EQ(std::ranges::count(holders(), 0), std::max(free_before - 1L * ranks * width, 0L));
      ASSERT_EQ(plan.is_crowded, free_before < 1L * ranks * width);
    }
  }
}

TEST_F(Sharing, LaunchesOfOneSizeLoadEqualNodesEvenly) {
  std::mt19937 random(7);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 100; ++trial) {
    const int cpus = up_to(8);
    const int size = up_to(cpus);
    const int nodes = up_to(4);
    in_job(std::vector(nodes, std::pair(cpus, cpus)));
    running.clear();
    for (int started = size; started <= 4 * nodes * cpus; started += size) {
      launch(size);
      const auto [least, most] = std::ranges::minmax(ranks_by_node());
      ASSERT_LE(most - least, started < nodes * cpus ? cpus : size) << "trial " << trial;
    }
  }
}

TEST_F(Sharing, LaunchesThatQueueNeverOverfillANode) {
  std::mt19937 random(8);
  for (const bool counts_tasks : {true, false}) {
    in_job({{4, 4}, {4, 4}, {4, 4}}, {1, false, counts_tasks});
    running.clear();
    for (int i = 0; i < 300; ++i) {
      const int ranks = 1 + static_cast<int>(random() % 12);
      while (plan_beside_others(ranks).is_crowded) {
        ASSERT_FALSE(running.empty());
        running.erase(running.begin() + static_cast<long>(random() % running.size()));
      }
      launch(ranks);
      ASSERT_THAT(ranks_by_node(), testing::Each(testing::Le(4)));
    }
  }
}

}  // namespace
}  // namespace instep::plan
