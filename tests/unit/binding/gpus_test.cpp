#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "binding/gpu_matching.h"
#include "binding/node_binding.h"
#include "binding/shares_of_node.h"
#include "binding/visible_gpus.h"
#include "machines.h"
#include "model/error.h"

namespace instep::binding {
namespace {

// Each rank as CORES:GPUS.
std::string mapped(const Topology& node, int ranks, int threads_each, int gpus_each,
                   const Environment& environment = {}, const Threads& some = {}) {
  const auto gpus = visible_gpus(node, environment).gpus;
  const auto shares = share_out_near(node, some.empty() ? node.threads : some, ranks, threads_each,
                                     gpus, gpus_each);
  const GpuMatch match = match_gpus(node, shares, gpus, gpus_each);
  std::vector<std::string> words;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<std::string> names;
    for (const int gpu : match.by_rank[rank]) names.push_back(gpus[gpu].name);
    words.push_back(
        fmt::format("{}:{}", machines::touched(node, {shares[rank]}), fmt::join(names, ",")));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

TEST(GpuMapping, FollowsGpusThatAreNumberedOutOfOrder) {
  EXPECT_EQ(mapped(machines::frontier(), 8, 0, 1),
            "0-7:4 8-15:5 16-23:2 24-31:3 32-39:6 40-47:7 48-55:0 56-63:1");
  EXPECT_EQ(mapped(machines::frontier(), 4, 0, 2), "0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1");
  EXPECT_EQ(mapped(machines::perlmutter(), 2, 0, 2), "0-31:2,3 32-63:0,1");
}

TEST(GpuMapping, RanksThatOutnumberGpusShareThemEvenly) {
  EXPECT_EQ(mapped(machines::perlmutter(), 8, 0, 1),
            "0-7:3 8-15:3 16-23:2 24-31:2 32-39:1 40-47:1 48-55:0 56-63:0");
  EXPECT_EQ(mapped(machines::hybrid_desktop(), 2, 0, 1), "0-5:0 6-11:0");
}

TEST(GpuMapping, RanksMoveToTheirGpus) {
  EXPECT_EQ(mapped(machines::lopsided_xeon(), 2, 2, 1), "8-9:0 12-13:1");
  EXPECT_EQ(mapped(machines::juwels_booster(), 4, 2, 1), "6:1 18:0 30:3 42:2");
  EXPECT_EQ(mapped(machines::frontier(), 2, 2, 1, {{"ROCR_VISIBLE_DEVICES", "0,7"}}), "32:7 48:0");
}

TEST(GpuMapping, OnlyAnEvenShareShrinksToGetThereAndOnlyByHalf) {
  EXPECT_EQ(mapped(machines::lopsided_xeon(), 2, 0, 1), "8-11:0 12-15:1");
  EXPECT_EQ(mapped(machines::lopsided_xeon(), 2, 8, 1), "0-7:0 8-15:1");
  EXPECT_EQ(mapped(machines::lopsided_xeon(), 3, 4, 1), "0-3:0 8-11:0 12-15:1");
  EXPECT_EQ(mapped(machines::perlmutter(), 1, 0, 1), "0-63:1");
}

TEST(GpuMapping, APartOfANodeUsesTheGpusOnItsSide) {
  const Topology node = machines::summit();
  EXPECT_EQ(mapped(node, 2, 4, 1, {}, parts_of(node.threads, Level::package)[1]), "22:3 24:4");
}

TEST(GpuMapping, RanksWithListsOfTheirOwnShareOnlyThose) {
  const Topology node = machines::perlmutter();
  const VisibleGpus low = visible_gpus(node, {{"CUDA_VISIBLE_DEVICES", "0,1"}});
  const VisibleGpus high = visible_gpus(node, {{"CUDA_VISIBLE_DEVICES", "2,3"}});
  std::string names;
  for (const RankGpus& own :
       choose_gpus(node, share_out(node.threads, 4, 0), {low, low, high, high}, 1)) {
    names += own.names().at(0);
  }
  EXPECT_THAT(names, testing::MatchesRegex("(01|10)(23|32)"));
}

TEST(GpuMapping, LaunchesSideBySideTakeDifferentGpus) {
  const Topology node = machines::frontier();
  const auto shares = share_out(node.threads, 8, 0);
  std::string names;
  for (int launch = 0; launch < 8; ++launch) {
    names += choose_gpus(node, {shares[launch]}, {visible_gpus(node, {})}, 1, launch)[0].names()[0];
  }
  EXPECT_EQ(names, "45236701");
}

TEST(GpuMapping, ARankCannotHaveMoreThanThereAre) {
  const VisibleGpus four = visible_gpus(machines::perlmutter(), {});
  EXPECT_NO_THROW(require_gpus(four, 4, "n1"));
  EXPECT_THROW(require_gpus(four, 5, "n1"), Error);
  EXPECT_THROW(require_gpus({}, 1, "n1"), Error);
}

// The least distance of any even way to give each rank one GPU.
long long least_by_trying_all(const std::vector<std::vector<int>>& distances, std::size_t rank,
                              std::vector<int>& loads) {
  constexpr long long uneven = 1'000'000'000;
  if (rank == distances.size()) {
    return std::ranges::max(loads) - std::ranges::min(loads) > 1 ? uneven : 0;
  }
  long long least = uneven;
  for (std::size_t gpu = 0; gpu < loads.size(); ++gpu) {
    ++loads[gpu];
    least = std::min(least, distances[rank][gpu] + least_by_trying_all(distances, rank + 1, loads));
    --loads[gpu];
  }
  return least;
}

TEST(GpuMapping, NoEvenMatchIsNearer) {
  std::mt19937 random(17);
  const Topology node = machines::juwels_booster();
  const auto gpus = visible_gpus(node, {}).gpus;
  for (int round = 0; round < 100; ++round) {
    std::vector<CpuSet> cpus(1 + random() % 5);
    std::vector<std::vector<int>> distances;
    for (CpuSet& own : cpus) {
      const auto first = node.threads.begin() + static_cast<int>(random() % 72);
      own = cpus_of({first, first + 1 + static_cast<int>(random() % 24)});
      distances.emplace_back();
      for (const VisibleGpu& gpu : gpus) distances.back().push_back(distance_to(node, own, gpu));
    }
    std::vector<int> loads(gpus.size());
    ASSERT_EQ(match_gpus(node, cpus, gpus, 1).distance, least_by_trying_all(distances, 0, loads))
        << "round " << round;
  }
}

TEST(GpuMapping, KeepsItsPromisesInAnyPartOfAnyNode) {
  std::mt19937 random(18);
  const std::vector<Topology> nodes = machines::all();
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    const Topology& node = nodes[round % nodes.size()];
    const Threads pool = machines::some_of(node, random);
    auto gpus = visible_gpus(node, {}).gpus;
    std::shuffle(gpus.begin(), gpus.end(), random);
    gpus.resize(1 + random() % gpus.size());
    const int ranks = 1 + static_cast<int>(random() % std::min<std::size_t>(pool.size(), 12));
    const int width = static_cast<int>(random() % (pool.size() / ranks + 1));
    const int each = 1 + static_cast<int>(random() % std::min<std::size_t>(gpus.size(), 3));

    const auto shares = share_out_near(node, pool, ranks, width, gpus, each);
    ASSERT_EQ(std::ssize(shares), ranks);
    const CpuSet all = cpus_of(pool);
    std::set<int> left(all.begin(), all.end());
    for (const CpuSet& share : shares) {
      ASSERT_GE(std::ssize(share), std::max(width, 1));
      for (const int cpu : share) ASSERT_EQ(left.erase(cpu), 1U) << "foreign or shared";
    }

    const GpuMatch match = match_gpus(node, shares, gpus, each);
    ASSERT_LE(match.distance, match_gpus(node, share_out(pool, ranks, width), gpus, each).distance);
    std::vector<int> loads(gpus.size());
    for (const auto& own : match.by_rank) {
      ASSERT_EQ(std::ssize(std::set(own.begin(), own.end())), each);
      for (const int gpu : own) ++loads[gpu];
    }
    ASSERT_LE(std::ranges::max(loads) - std::ranges::min(loads), 1);
    for (int rank = 0; rank < ranks; ++rank) {
      for (std::size_t idle = 0; idle < gpus.size(); ++idle) {
        if (loads[idle] > 0) continue;
        for (const int gpu : match.by_rank[rank]) {
          ASSERT_LE(distance_to(node, shares[rank], gpus[gpu]),
                    distance_to(node, shares[rank], gpus[idle]));
        }
      }
    }
  }
}

// Each GPU as NAME@DOMAINS.
std::string seen(const Topology& node, const Environment& environment) {
  std::vector<std::string> words;
  for (const VisibleGpu& gpu : visible_gpus(node, environment).gpus) {
    words.push_back(gpu.name + "@" + machines::touched(node, {gpu.cpus}, Level::numa));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

Environment showing(const Topology& node, Environment environment, const std::vector<int>& chosen) {
  show_only(visible_gpus(node, environment), chosen, environment);
  return environment;
}

Environment as_slurm_lists(const std::string& list) {
  return {
      {"CUDA_VISIBLE_DEVICES", list}, {"ROCR_VISIBLE_DEVICES", list}, {"GPU_DEVICE_ORDINAL", list}};
}

TEST(VisibleGpus, AListNamesThemByNumberOrUuid) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(seen(node, {}), "0@3 1@2 2@1 3@0");
  EXPECT_EQ(seen(node, {{"CUDA_VISIBLE_DEVICES", "3, 1,3"}}), "3@0 1@2");
  EXPECT_EQ(seen(node, {{"CUDA_VISIBLE_DEVICES", "GPU-2a,MIG-7"}}), "GPU-2a@1 MIG-7@-");
  EXPECT_EQ(seen(node, {{"CUDA_VISIBLE_DEVICES", "0,-1,2"}}), "0@3");
  EXPECT_EQ(seen(node, {{"CUDA_VISIBLE_DEVICES", ""}}), "");
  EXPECT_EQ(seen(node, as_slurm_lists("NoDevFiles")), "");
}

TEST(VisibleGpus, ACgroupRenumbersThem) {
  Topology node = machines::perlmutter();
  node.gpus[0].accessible = node.gpus[2].accessible = false;
  EXPECT_EQ(seen(node, as_slurm_lists("0,1")), "0@2 1@0");
  EXPECT_EQ(seen(node, {}), "0@2 1@0");
}

TEST(VisibleGpus, TheOrderIsFixedOnlyWhereThatCannotLeaveTheList) {
  const Topology node = machines::perlmutter();
  EXPECT_EQ(showing(node, {}, {1, 2}),
            (Environment{{"CUDA_VISIBLE_DEVICES", "1,2"}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}));
  EXPECT_EQ(showing(node, {{"CUDA_VISIBLE_DEVICES", "2,3"}}, {1}),
            (Environment{{"CUDA_VISIBLE_DEVICES", "3"}}));
}

TEST(VisibleGpus, HipCountsWithinTheListOfRocr) {
  const Topology node = machines::frontier();
  EXPECT_EQ(seen(node, as_slurm_lists("1,2,4")), "1@3 2@1 4@0");
  EXPECT_EQ(seen(node, {{"ROCR_VISIBLE_DEVICES", "1,2,4"}, {"HIP_VISIBLE_DEVICES", "2,0"}}),
            "4@0 1@3");
  EXPECT_EQ(seen(node, {{"HIP_VISIBLE_DEVICES", "6"}}), "6@2");
  EXPECT_EQ(seen(node, {{"ROCR_VISIBLE_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "2,3"}}), "3@1");
  EXPECT_EQ(showing(node, as_slurm_lists("1,2,4"), {1, 2}),
            (Environment{{"ROCR_VISIBLE_DEVICES", "2,4"},
                         {"CUDA_VISIBLE_DEVICES", "0,1"},
                         {"GPU_DEVICE_ORDINAL", "0,1"}}));
}

TEST(VisibleGpus, LevelZeroCountsTilesUnlessToldToCountCards) {
  Topology node = machines::aurora();
  node.gpus = {node.gpus[0], node.gpus[0], node.gpus[3], node.gpus[3]};
  EXPECT_EQ(seen(node, {}), "0@0 1@0 2@1 3@1");
  EXPECT_EQ(seen(node, {{"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}}), "0@0 1@1");
  EXPECT_EQ(
      seen(node, {{"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}, {"ZE_AFFINITY_MASK", "0.1,1.0"}}),
      "0.1@0 1.0@1");
  EXPECT_EQ(showing(node, {}, {2}),
            (Environment{{"ZE_AFFINITY_MASK", "2"}, {"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"}}));
}

TEST(VisibleGpus, WhereNoneIsFoundTheNarrowestListCounts) {
  const Topology node = machines::shaped({2, 1, 2, 2, 2});
  Environment environment = as_slurm_lists("0,1,2");
  environment["ROCR_VISIBLE_DEVICES"] = "1,2";
  EXPECT_EQ(showing(node, environment, {1}), as_slurm_lists("2"));
  EXPECT_EQ(seen(node, {}), "");
}

TEST(NodePicture, ShowsTheRanksOnCoresAndGpus) {
  const Topology node = machines::lopsided_xeon();
  auto gpus = visible_gpus(node, {}).gpus;
  gpus.push_back({"MIG-7"});
  EXPECT_EQ(draw_node("n7", node, {2, 3, 4, 5, 8, 9, 10, 11, 12}, gpus,
                      {{8, {2, 3}, {"0"}}, {9, {8, 9, 10}, {"0"}}, {10, {10, 11}, {"MIG-7"}}}),
            "n7: 2 sockets, 4 NUMA domains, 16 cores, 3 GPUs\n"
            "  socket 0  domain 0  cores 0-3    [ -  -  8  8]\n"
            "            domain 1  cores 4-7    [ .  .  -  -]\n"
            "  socket 1  domain 2  cores 8-11   [ 9  9  * 10]  * ranks 9-10\n"
            "                      GPUs         [0: ranks 8-9] [1]\n"
            "            domain 3  cores 12-15  [ .  -  -  -]\n"
            "  anywhere            GPUs         [MIG-7: rank 10]\n");
}

TEST(NodePicture, WrapsWideDomainsAndDividesCaches) {
  const Topology node = machines::shaped({17, 2, 8, 17, 17});
  EXPECT_EQ(draw_node("n1", node, cpus_of(node.threads), {}, {{0, {7, 25}}}),
            "n1: 1 socket, 1 NUMA domain, 17 cores\n"
            "  socket 0  domain 0  cores 0-15  [. . . . . . . 0|0 . . . . . . .]\n"
            "                      core 16     [.]\n");
}

}  // namespace
}  // namespace instep::binding
