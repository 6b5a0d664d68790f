#include "diagnose/stacks/merge/stack_tree.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "diagnose/stacks/merge/merging.h"

namespace instep::stacks {
namespace {

using Stack = std::vector<Frame>;

std::string tree_of(int answered, int size, const std::function<Stack(int)>& stack_of) {
  stacks::Merger merger;
  for (int rank = 0; rank < answered; ++rank) {
    const RankProcess who{0, rank, "n" + std::to_string(1 + rank / 128), 4225 + rank, "sleeping"};
    merger.add(stacks::group_of(who, stack_of(rank), ""));
  }
  return stack_tree(merger.result(size, "no answer"));
}

const Frame main_frame{"main", "/src/halo.c", 31};
const Stack waiting{main_frame, {"exchange", "halo.c", 12}, {"MPI_Waitall"}};
const Stack reading{main_frame, {"read_mesh", "io.c", 88}, {"read"}};

TEST(StackTree, TheOddRankStandsOut) {
  EXPECT_EQ(tree_of(4096, 4096, [](int rank) { return rank == 17 ? reading : waiting; }),
            "main  halo.c:31                        4096 ranks\n"
            "|- exchange  halo.c:12 > MPI_Waitall   4095 ranks: 0-16,18-4095\n"
            "`- read_mesh  io.c:88 > read           rank 17 on n1, pid 4242, sleeping\n");
}

TEST(StackTree, TheSmallestGroupNamesItsProcesses) {
  EXPECT_THAT(tree_of(300, 300, [](int rank) { return rank % 200 == 1 ? reading : waiting; }),
              testing::ContainsRegex("2 ranks: 1,201 on n\\[1-2\\]\n +rank 1 on n1, pid 4226, "
                                     "sleeping\n +rank 201 on n2, pid 4426, sleeping\n$"));
}

TEST(StackTree, SaysWhichRanksGaveNoAnswer) {
  EXPECT_THAT(tree_of(6, 8, [](int) { return waiting; }),
              testing::ContainsRegex("\n\\(no answer\\) +2 ranks: 6-7\n$"));
}

TEST(StackTree, RanksThatComputeInOneFunctionShareALine) {
  const auto computing = [](int rank) { return Stack{{"relax", "a.c", 10 + rank}}; };
  EXPECT_EQ(tree_of(4, 4, computing), "relax  a.c:10-13   4 ranks: 0-3\n");
}

TEST(StackTree, TenThousandScatteredRanksFitAScreen) {
  const std::string tree = tree_of(10'000, 10'000, [](int rank) {
    if (rank == 7777) return reading;
    return Stack{main_frame, {"kernel" + std::to_string(rank % 500)}};
  });
  EXPECT_LE(std::count(tree.begin(), tree.end(), '\n'), 24);
  EXPECT_LE(tree.size(), 24U * 100);
  EXPECT_THAT(tree, testing::HasSubstr("rank 7777 on n61"));
  EXPECT_THAT(tree, testing::HasSubstr("other places)"));
}

TEST(StackTree, AFrameWithoutANameHasItsOffset) {
  EXPECT_EQ(frame_text({.module = "app", .offset = 0x11a3}), "app+0x11a3");
  EXPECT_EQ(frame_text({.function = "a\x1b[2J\n"}), "a\\x1b[2J\\x0a");
}

TEST(StackTree, ListsRanksInColumns) {
  EXPECT_EQ(rank_table({{0, 0, "node-a", 7, "running"}, {1, 2, "n2", 81234, "stopped"}}),
            "RANK          HOST    PID      STATE\n"
            "0             node-a  7        running\n"
            "2 of spawn 1  n2      81234    stopped\n");
}

TEST(CoreText, SaysWhereTheCoreWent) {
  EXPECT_EQ(core_text({.file = "/a b/core"}, 9) + frames_text({main_frame, {"f"}}),
            "pid 9 dumped core to '/a b/core'\nin   f\nfrom main  halo.c:31");
  EXPECT_THAT(core_text({.handler = "/lib/systemd/systemd-coredump"}, 9),
              testing::HasSubstr("coredumpctl debug 9"));
  EXPECT_THAT(core_text({.pattern = "core"}, 9), testing::HasSubstr("core_pattern=core"));
}

}  // namespace
}  // namespace instep::stacks
