#include "model/layout.h"

#include <gmock/gmock.h>

#include <random>

namespace instep {
namespace {

using testing::ElementsAre;

TEST(Layout, RegularJobsCostOneRun) {
  Layout blocks;
  for (int node = 0; node < 10'000; ++node) blocks.append(node, 128);
  EXPECT_THAT(blocks.runs(), ElementsAre(Layout::Run{0, 10'000, 128, 1}));

  Layout cyclic;
  for (int rank = 0; rank < 300; ++rank) cyclic.append(rank % 3, 1);
  EXPECT_THAT(cyclic.runs(), ElementsAre(Layout::Run{0, 3, 1, 100}));
}

TEST(Layout, AgreesWithAPlainList) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    Layout layout;
    std::vector<int> nodes;
    for (unsigned blocks = 1 + random() % 12; blocks > 0; --blocks) {
      const int node = static_cast<int>(random() % 3);
      const int ranks = static_cast<int>(random() % 3);
      layout.append(node, ranks);
      nodes.insert(nodes.end(), ranks, node);
    }
    ASSERT_EQ(layout.size(), nodes.size());
    std::vector<std::vector<int>> by_node(layout.node_count());
    for (int rank = 0; rank < layout.size(); ++rank) {
      ASSERT_EQ(layout.node_of(rank), nodes[rank]);
      by_node[nodes[rank]].push_back(rank);
    }
    for (int node = 0; node < layout.node_count(); ++node) {
      ASSERT_EQ(layout.ranks_on(node), by_node[node]);
      ASSERT_EQ(layout.counts()[node], by_node[node].size());
    }
  }
}

TEST(Shares, Examples) {
  EXPECT_THAT(deal_in_turn(6, {4, 1, 4}), ElementsAre(3, 1, 2));
  EXPECT_THAT(deal_in_turn(7, {2, 2}), ElementsAre(4, 3));
  EXPECT_THAT(fill_in_order(5, {4, 2, 4}), ElementsAre(4, 1, 0));
  EXPECT_THAT(share_in_proportion(6, {8, 4}), ElementsAre(4, 2));
}

TEST(Shares, GiveOutEverythingAndKeepWithinRoom) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<int> room(1 + random() % 6);
    for (int& most : room) most = static_cast<int>(random() % 9);
    const int total = static_cast<int>(random() % (sum_of(room) + 1));
    for (const auto share : {deal_in_turn, fill_in_order, share_in_proportion}) {
      const std::vector<int> counts = share(total, room);
      ASSERT_EQ(sum_of(counts), total);
      ASSERT_THAT(counts, testing::Pointwise(testing::Le(), room));
    }
  }
}

}  // namespace
}  // namespace instep
