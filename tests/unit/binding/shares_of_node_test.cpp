#include "binding/shares_of_node.h"

#include <gmock/gmock.h>

#include <set>

#include "machines.h"

namespace instep::binding {
namespace {

std::string shared_out(const Topology& node, int ranks, int threads_each,
                       Level level = Level::core) {
  return machines::touched(node, share_out(node.threads, ranks, threads_each), level);
}

TEST(ShareOut, AnEvenShareIsRoundedDownToCores) {
  EXPECT_EQ(shared_out(machines::frontier(), 4, 0), "0-15 16-31 32-47 48-63");
  EXPECT_EQ(shared_out(machines::frontier(), 3, 0), "0-20 21-41 42-62");
  EXPECT_EQ(shared_out(machines::hybrid_desktop(), 3, 0), "0-3 4-7 8-11");
}

TEST(ShareOut, AWidthIsRoundedUpToCores) {
  EXPECT_EQ(shared_out(machines::frontier(), 2, 3, Level::hwthread), "0-3 32-35");
  EXPECT_EQ(shared_out(machines::hybrid_desktop(), 4, 3), "0-1 2-3 4-6 7-9");
}

TEST(ShareOut, SpreadsOverPackagesThenDomainsThenCaches) {
  EXPECT_EQ(shared_out(machines::juwels_booster(), 4, 2), "0 6 24 30");
  EXPECT_EQ(shared_out(machines::frontier(), 8, 14),
            "0-6 8-14 16-22 24-30 32-38 40-46 48-54 56-62");
  EXPECT_EQ(shared_out(machines::lopsided_xeon(), 4, 3), "0-2 4-6 8-10 12-14");
}

TEST(ShareOut, WideRanksStartAtBordersIfThereIsRoom) {
  EXPECT_EQ(shared_out(machines::frontier(), 2, 60), "0-29 32-61");
}

TEST(ShareOut, SplitsFewCoresWhereTheyAreTooFew) {
  EXPECT_EQ(shared_out(machines::shaped({7, 2, 7, 7, 7}), 4, 3), "0-1 2-3 4-5 5-6");
  EXPECT_EQ(shared_out(machines::shaped({4, 2, 4, 4, 4}), 6, 0), "0 0 1 1 2 3");
}

TEST(ShareOut, GivesNothingIfTheRanksDoNotFit) {
  EXPECT_EQ(shared_out(machines::lopsided_xeon(), 3, 6), "- - -");
  EXPECT_EQ(share_out(machines::lopsided_xeon().threads, 17, 0), std::vector<CpuSet>(17));
  EXPECT_EQ(share_out({}, 2, 0), std::vector<CpuSet>(2));
}

TEST(ShareOut, SharesAreDisjointWideEnoughAndInThePool) {
  std::mt19937 random(15);
  const std::vector<Topology> nodes = machines::all();
  for (int round = 0; round < 300; ++round) {
    const Threads pool = machines::some_of(nodes[round % nodes.size()], random);
    const int ranks = 1 + static_cast<int>(random() % std::min<std::size_t>(pool.size(), 20));
    const std::size_t width = random() % (pool.size() / ranks + 1);
    SCOPED_TRACE(testing::Message() << "round " << round);
    const CpuSet all = cpus_of(pool);
    std::set<int> left(all.begin(), all.end());
    const std::vector<CpuSet> shares = share_out(pool, ranks, static_cast<int>(width));
    ASSERT_EQ(std::ssize(shares), ranks);
    for (const CpuSet& share : shares) {
      ASSERT_GE(share.size(), std::max<std::size_t>(width, 1));
      for (const int cpu : share) ASSERT_EQ(left.erase(cpu), 1U);
    }
  }
}

TEST(ShareOut, NoRankStraddlesWhatAllCanStayWithin) {
  std::mt19937 random(16);
  const std::vector<Topology> nodes = {machines::frontier(), machines::juwels_booster()};
  int avoidable = 0;
  for (int round = 0; round < 200; ++round) {
    const Threads pool = machines::some_of(nodes[round % nodes.size()], random);
    const std::size_t threads_per_core = parts_of(pool, Level::core)[0].size();
    const std::size_t width = (1 + random() % 8) * threads_per_core;
    for (const Level level : {Level::l3cache, Level::numa, Level::package}) {
      std::size_t ranks = 0;
      for (const Threads& part : parts_of(pool, level)) ranks += part.size() / width;
      for (const CpuSet& cpus : share_out(pool, static_cast<int>(ranks), static_cast<int>(width))) {
        ASSERT_EQ(parts_of(threads_among(pool, cpus), level).size(), 1U) << "round " << round;
        ++avoidable;
      }
    }
  }
  EXPECT_GT(avoidable, 1000);
}

}  // namespace
}  // namespace instep::binding
