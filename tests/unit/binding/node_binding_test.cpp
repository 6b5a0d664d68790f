#include "binding/node_binding.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "machines.h"

namespace instep::binding {
namespace {

NodeBinding bind_without_job(const Topology& node, const CpuSet& allowed, const Binding& binding,
                             int count) {
  LaunchSpec spec{.dialect = Dialect::openmpi5, .programs = {Program{count}}, .binding = binding};
  spec.binds_shares = !binding.chooses_cpus();
  spec.layout.append(0, count);
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return bind_node(node, allowed, spec, {"n1"}, ranks,
                   [](const Program&) { return Environment(); });
}

// Each rank as CORES:GPU.
std::string placed(const Topology& node, Binding binding, int count) {
  binding.gpus_per_rank = 1;
  std::string text;
  for (const RankBinding& own :
       bind_without_job(node, cpus_of(node.threads), binding, count).by_rank) {
    text += machines::touched(node, {own.cpus}) + ":" + own.gpus.names().at(0) + " ";
  }
  return text;
}

TEST(NodeBinding, ABindingThatGivesOnlyAWidthMovesRanksToTheirGpus) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(placed(node, {.bind_to = Parts{Level::core}}, 4), "0:3 16:2 32:1 48:0 ");
  EXPECT_EQ(placed(node, {.cpus_per_rank = 3}, 4), "0-2:3 16-18:2 32-34:1 48-50:0 ");
}

TEST(NodeBinding, RanksThatAreToldWhereToRunStayThere) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(placed(node, {.cpus_by_local_rank = {{63}, {0}}}, 2), "63:0 0:3 ");
  EXPECT_EQ(placed(node, {.bind_to = Parts{}, .map_by = Parts{}}, 2), "0:2 1:3 ");
  EXPECT_EQ(placed(node, {.unbound = true}, 2), "-:1 -:2 ");
}

TEST(NodeBinding, WithoutTheOptionNoGpuIsChosenAndNoRankMoves) {
  const Topology node = machines::lopsided_xeon();
  const NodeBinding on_node = bind_without_job(node, cpus_of(node.threads), {}, 2);
  EXPECT_EQ(machines::touched(node, {on_node.by_rank[0].cpus, on_node.by_rank[1].cpus}),
            "0-7 8-15");
  EXPECT_THAT(on_node.by_rank[0].gpus.chosen, testing::IsEmpty());
}

TEST(NodeBinding, RanksBoundToCoresGetOneEachOfTheLaunchsOwn) {
  std::mt19937 random(19);
  const std::vector<Topology> nodes = machines::all();
  for (int round = 0; round < 70; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const Topology& node = nodes[round % nodes.size()];
    const Threads pool = machines::some_of(node, random);
    const auto cores = std::min<std::size_t>(parts_of(pool, Level::core).size(), 12);
    const CpuSet allowed = cpus_of(pool);
    std::set<int> left(allowed.begin(), allowed.end());
    const NodeBinding on_node =
        bind_without_job(node, allowed, {.bind_to = Parts{Level::core}, .gpus_per_rank = 1},
                         1 + static_cast<int>(random() % cores));
    for (const RankBinding& own : on_node.by_rank) {
      ASSERT_EQ(parts_of(threads_among(pool, own.cpus), Level::core).size(), 1U);
      for (const int cpu : own.cpus) ASSERT_EQ(left.erase(cpu), 1U) << "foreign or shared";
    }
  }
}

}  // namespace
}  // namespace instep::binding
