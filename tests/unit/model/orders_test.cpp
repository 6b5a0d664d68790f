#include "model/orders.h"

#include <gmock/gmock.h>

#include <random>

#include "model/error.h"
#include "model/text.h"

namespace instep {
namespace {

TEST(Orders, SurviveAsWords) {
  Orders orders;
  orders.role = Orders::Role::node;
  orders.family = Family::intel;
  orders.layout.append({2, 3, 4, 5});
  orders.layout.append(0, 1);
  orders.gpus_per_rank = 2;
  orders.input_ranks = {};
  orders.binding.bind_to = {Level::numa, 2};
  orders.binding.cpus_by_local_rank = {{0, 2}, {}};
  orders.binding.cores_by_rank[7] = {{1, {0, 3}}, {std::nullopt, {5}}};
  orders.programs = {
      {60,
       {"a", "--", "--count=3", ""},
       "/d",
       {"/p"},
       {{"A", "b=c"}, {"EMPTY", ""}, {"PASSED", {}}}},
      {1, {"b"}, "", {}, {}, {Inheritance::Mode::only_names, {"HOME"}}, 077},
  };
  EXPECT_EQ(orders_from_words(to_words(orders)), orders);
}

TEST(Orders, ArgumentsArriveByteForByteAndNeverAsALoneColon) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    Orders orders;
    orders.programs.resize(1 + random() % 3);
    for (Program& program : orders.programs) {
      program.argv.resize(1 + random() % 4);
      for (std::string& word : program.argv) {
        for (unsigned length = random() % 4; length > 0; --length)
          word += ":\\-\xff\n"[random() % 5];
      }
    }
    const std::vector<std::string> words = to_words(orders);
    ASSERT_THAT(words, testing::Not(testing::Contains(":")));
    ASSERT_EQ(orders_from_words(words), orders);
  }
}

TEST(Orders, DamagedOnesAreRefused) {
  const std::vector<std::vector<std::string>> damaged = {
      {}, {"--"}, {"--what=1", "--", "a"}, {"--words=2", "a"}, {"--layout=9,1", "--", "a"}};
  for (const auto& words : damaged) EXPECT_THROW(orders_from_words(words), Error) << quote(words);
}

TEST(Text, QuotesForAShell) {
  EXPECT_EQ(quote({"a=1", "", "it's $HOME", "n[1-2]"}), R"(a=1 '' 'it'\''s $HOME' 'n[1-2]')");
  EXPECT_EQ(format_ranges({0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
}

}  // namespace
}  // namespace instep
