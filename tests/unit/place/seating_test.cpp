#include "place/seating.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "machines.h"

namespace instep::place {
namespace {

Seating seat_without_job(const Topology& node, const CpuSet& allowed, const Binding& binding,
                         int count) {
  LaunchSpec spec{.dialect = Dialect::openmpi5, .programs = {Program{count}}, .binding = binding};
  spec.binds_shares = !binding.chooses_cpus();
  spec.layout.append(0, count);
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return seat_ranks(node, allowed, spec, {"n1"}, ranks,
                    [](const Program&) { return Environment(); });
}

// Each rank as CORES:GPU.
std::string seated(const Topology& node, Binding binding, int count) {
  binding.gpus_per_rank = 1;
  std::string text;
  for (const Seat& seat : seat_without_job(node, cpus_of(node.threads), binding, count).seats) {
    text += machines::touched(node, {seat.cpus}) + ":" + seat.gpus.names().at(0) + " ";
  }
  return text;
}

TEST(Seating, ABindingThatGivesOnlyAWidthMovesRanksToTheirGpus) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(seated(node, {.bind_to = Parts{Level::core}}, 4), "0:3 16:2 32:1 48:0 ");
  EXPECT_EQ(seated(node, {.cpus_per_rank = 3}, 4), "0-2:3 16-18:2 32-34:1 48-50:0 ");
}

TEST(Seating, RanksThatAreToldWhereToRunStayThere) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(seated(node, {.cpus_by_local_rank = {{63}, {0}}}, 2), "63:0 0:3 ");
  EXPECT_EQ(seated(node, {.bind_to = Parts{}, .map_by = Parts{}}, 2), "0:2 1:3 ");
  EXPECT_EQ(seated(node, {.unbound = true}, 2), "-:1 -:2 ");
}

TEST(Seating, WithoutTheOptionNoGpuIsChosenAndNoRankMoves) {
  const Topology node = machines::lopsided_xeon();
  const Seating seating = seat_without_job(node, cpus_of(node.threads), {}, 2);
  EXPECT_EQ(machines::touched(node, {seating.seats[0].cpus, seating.seats[1].cpus}), "0-7 8-15");
  EXPECT_THAT(seating.seats[0].gpus.chosen, testing::IsEmpty());
}

TEST(Seating, RanksBoundToCoresGetOneEachOfTheLaunchsOwn) {
  std::mt19937 random(19);
  const std::vector<Topology> nodes = machines::all();
  for (int round = 0; round < 70; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const Topology& node = nodes[round % nodes.size()];
    const Threads pool = machines::some_of(node, random);
    const auto cores = std::min<std::size_t>(parts_of(pool, Level::core).size(), 12);
    const CpuSet allowed = cpus_of(pool);
    std::set<int> left(allowed.begin(), allowed.end());
    const Seating seating =
        seat_without_job(node, allowed, {.bind_to = Parts{Level::core}, .gpus_per_rank = 1},
                         1 + static_cast<int>(random() % cores));
    for (const Seat& seat : seating.seats) {
      ASSERT_EQ(parts_of(threads_among(pool, seat.cpus), Level::core).size(), 1U);
      for (const int cpu : seat.cpus) ASSERT_EQ(left.erase(cpu), 1U) << "foreign or shared";
    }
  }
}

}  // namespace
}  // namespace instep::place
