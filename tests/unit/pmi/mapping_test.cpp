#include "wireup/pmi/mapping.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "model/text.h"

namespace instep::pmi {
namespace {

Layout layout_of_nodes(const std::vector<int>& nodes) {
  Layout layout;
  for (const int node : nodes) layout.append(node, 1);
  return layout;
}

// What a library makes of the text.
std::vector<int> read_mapping(const std::string& text, std::size_t size) {
  const auto words = split(text, "(),");
  std::vector<int> once;
  for (std::size_t i = 1; i < words.size(); i += 3) {
    for (int node = 0; node < *to_integer(words[i + 1]); ++node) {
      once.insert(once.end(), *to_integer(words[i + 2]), *to_integer(words[i]) + node);
    }
  }
  std::vector<int> nodes;
  while (nodes.size() < size) nodes.push_back(once[nodes.size() % once.size()]);
  return nodes;
}

TEST(PmiMapping, NamesBlocksOfRanks) {
  EXPECT_EQ(process_mapping(layout_of_nodes({0, 0})), "(vector,(0,1,2))");
  EXPECT_EQ(process_mapping(layout_of_nodes({0, 0, 1, 1, 2})), "(vector,(0,2,2),(2,1,1))");
}

TEST(PmiMapping, AHugeCyclicJobStaysShort) {
  Layout layout;
  layout.append({0, 10000, 1, 127});
  layout.append({0, 17, 1, 1});
  EXPECT_EQ(process_mapping(layout), "(vector,(0,10000,1))");
  EXPECT_EQ(process_mapping(layout, Rounds::all), std::nullopt);
}

TEST(PmiMapping, EveryRoundIsSpeltOutWhereItFits) {
  EXPECT_EQ(process_mapping(layout_of_nodes({0, 1, 0, 1})), "(vector,(0,2,1),(0,2,1))");
}

TEST(PmiMapping, OneThatDoesNotFitIsWithheld) {
  Layout layout;
  for (int node = 0; node < 200; ++node) layout.append(node, 1 + node % 2);
  EXPECT_EQ(process_mapping(layout), std::nullopt);
}

TEST(PmiMapping, AnyLayoutReadsBackWithNodesInTheOrderOfTheirFirstRanks) {
  std::mt19937 random(2);
  const auto up_to = [&](int most) { return static_cast<int>(1 + random() % most); };
  for (int round = 0; round < 5000; ++round) {
    Layout layout;
    for (int runs = up_to(3); runs > 0; --runs) {
      layout.append({up_to(3) - 1, up_to(3), up_to(2), up_to(3)});
    }
    std::map<int, int> numbers;
    std::vector<int> expected;
    for (int rank = 0; rank < layout.size(); ++rank) {
      expected.push_back(numbers.emplace(layout.node_of(rank), numbers.size()).first->second);
    }
    const std::string text = process_mapping(layout).value();
    ASSERT_EQ(read_mapping(text, expected.size()), expected) << text;
  }
}

}  // namespace
}  // namespace instep::pmi
