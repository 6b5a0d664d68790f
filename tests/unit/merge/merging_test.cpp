#include "diagnose/stacks/merge/merging.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace instep::stacks {
namespace {

StackGroup rank_at(int rank, const std::string& host, int line) {
  return group_of({0, rank, host, 100 + rank, "running"}, {{"main", "a.c", line}}, "");
}

TEST(Merging, RanksThatGaveNoAnswerAreAGroup) {
  Merger merger;
  for (const int rank : {4, 1, 2}) merger.add(rank_at(rank, rank == 1 ? "n10" : "n9", 3));
  const auto groups = merger.result(6, "no answer").groups;
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].ranks, (std::vector<RankSpan>{{0, 1, 2}, {0, 4, 4}}));
  EXPECT_THAT(groups[0].hosts, testing::ElementsAre("n9", "n10"));
  EXPECT_EQ(groups[1].trouble, "no answer");
  EXPECT_EQ(groups[1].ranks, (std::vector<RankSpan>{{0, 0, 0}, {0, 3, 3}, {0, 5, 5}}));
}

TEST(Merging, WorldsStayApart) {
  EXPECT_EQ(joined({{1, 2, 2}, {0, 0, 1}, {1, 3, 3}}),
            (std::vector<RankSpan>{{0, 0, 1}, {1, 2, 3}}));
}

TEST(Merging, LaunchesStayApartAndAnAgentCountsOnce) {
  const RankProcess process{0, 0, "n1", 7, "running"};
  const NodeAnswer first{"n1", {"a1", "./app", 1, {.processes = {process}}}};
  const NodeAnswer second{"n1", {"b2", "./app", 1, {{rank_at(0, "n1", 3)}}}};
  const auto launches = merge_launches({first, second, first});
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_THAT(launches[0].ranks.processes, testing::ElementsAre(process));
  EXPECT_THAT(launches[1].ranks.groups, testing::ElementsAre(rank_at(0, "n1", 3)));
}

TEST(Merging, ByNodesInAnyOrderEqualsMergingAllRanks) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const int size = 1 + static_cast<int>(random() % 100);
    std::vector<Merger> nodes(1 + random() % 8);
    std::vector<int> lines;
    Merger flat;
    for (int rank = 0; rank < size; ++rank) {
      const auto node = random() % nodes.size();
      lines.push_back(static_cast<int>(random() % 5));
      const StackGroup group = rank_at(rank, "n" + std::to_string(node), lines.back());
      flat.add(group);
      nodes[node].add(group);
    }
    std::shuffle(nodes.begin(), nodes.end(), random);
    Merger launch;
    for (const Merger& node : nodes) launch.add(node.result());
    const auto groups = launch.result(size, "absent").groups;
    ASSERT_EQ(groups, flat.result().groups) << "seed " << seed;

    std::vector<int> found(size, -1);
    for (const StackGroup& group : groups) {
      for (const RankSpan& span : group.ranks)
        std::fill(found.begin() + span.first, found.begin() + span.last + 1, group.frames[0].line);
      EXPECT_EQ(group.examples.front().rank, group.ranks.front().first);
      EXPECT_LE(group.examples.size(), most_examples);
    }
    ASSERT_EQ(found, lines) << "seed " << seed;
  }
}

}  // namespace
}  // namespace instep::stacks
