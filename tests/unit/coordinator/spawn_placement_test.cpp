#include "wireup/coordinator/spawn_placement.h"

#include <gtest/gtest.h>

#include "model/error.h"

namespace instep::wireup {
namespace {

// Each spawned rank's node, by number.
std::string spawned_on(int count, const std::vector<NodeRoom>& nodes, const char* hosts = "") {
  Program program{count};
  program.host = hosts;
  const Layout layout = place_spawned({program}, nodes, [](std::string_view host) {
    return host.starts_with('n') ? std::optional(host.back() - '0') : std::nullopt;
  });
  std::string text;
  for (int rank = 0; rank < layout.size(); ++rank) text += std::to_string(layout.node_of(rank));
  return text;
}

TEST(SpawnPlacement, FillsFreeSlotsAndThenGoesRoundAgain) {
  EXPECT_EQ(spawned_on(3, {{2, 1}, {2, 0}}), "011");
  EXPECT_EQ(spawned_on(7, {{2, 1}, {2, 0}}), "0110011");
}

TEST(SpawnPlacement, UsesANodeWithoutSlotsOnlyByName) {
  EXPECT_EQ(spawned_on(2, {{1, 1}, {0, 0}}), "00");
  EXPECT_EQ(spawned_on(2, {{1, 1}, {0, 0}}, "n1"), "11");
}

TEST(SpawnPlacement, AHostsCountIsOfNewRanks) {
  EXPECT_EQ(spawned_on(3, {{2, 2}, {2, 2}}, "n1:2,n0:1"), "110");
}

TEST(SpawnPlacement, RefusesWhatCannotBePlaced) {
  for (const int count : {-1, 0, 1 << 30}) EXPECT_THROW(spawned_on(count, {{2, 0}}), Error);
  EXPECT_THROW(spawned_on(1, {{2, 0}}, "stranger"), Error);
}

}  // namespace
}  // namespace instep::wireup
