#include "binding/binding.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "binding/node_binding.h"
#include "binding/parts.h"
#include "model/error.h"
#include "model/text.h"

namespace instep::binding {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Parts one_thread{Level::hwthread};
constexpr Parts one_core{Level::core};
constexpr Parts one_numa{Level::numa};
constexpr Parts one_package{Level::package};
constexpr Parts whole_node{Level::node};

// As on Linux, the kernel numbers the first thread of every core before any second one.
Topology synthetic_node(int packages, int domains_each, int cores_each, int threads_each) {
  Topology topology;
  const int cores = packages * domains_each * cores_each;
  for (int i = 0; i < cores * threads_each; ++i) {
    const int core = i / threads_each;
    const int domain = core / cores_each;
    topology.threads.push_back(
        {core + i % threads_each * cores,
         {i, core, Topology::absent, core, domain, domain, domain / domains_each, 0},
         domain});
  }
  return topology;
}

// Two packages of two NUMA domains of two cores: core n has the CPUs n and n + 8.
const Topology& two_sockets() {
  static const Topology topology = synthetic_node(2, 2, 2, 2);
  return topology;
}

std::vector<int> first_ranks(int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

// The cores of each rank; after a "t", its CPUs where they are not whole cores; "-" if unbound.
std::string bound_cores(const Binding& binding, Dialect dialect, int ranks,
                        const CpuSet& allowed = first_ranks(16)) {
  std::string text;
  for (const CpuSet& cpus :
       bind_ranks(two_sockets(), allowed, binding, dialect, first_ranks(ranks))) {
    CpuSet cores(cpus.begin(), cpus.begin() + std::ssize(cpus) / 2);
    CpuSet both = cores;
    for (const int core : cores) both.push_back(core + 8);
    text.append(text.empty() ? "" : " ");
    text.append(cpus.empty()   ? "-"
                : both == cpus ? format_ranges(cores)
                               : format_ranges(cpus).insert(0, "t"));
  }
  return text;
}

struct PeerCase {
  Binding binding;
  int ranks;
  const char* expected;
};

void expect_as_peer(Dialect dialect, const std::vector<PeerCase>& cases) {
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(bound_cores(cases[i].binding, dialect, cases[i].ranks), cases[i].expected)
        << "case " << i;
  }
}

// The next three hold what the launchers did with HWLOC_SYNTHETIC="package:2 numa:2 core:2 pu:2".
TEST(Binding, AsOpenMpi4) {
  expect_as_peer(
      Dialect::openmpi4,
      {{default_binding(Dialect::openmpi4, 2, false), 2, "0 1"},
       {default_binding(Dialect::openmpi4, 5, false), 5, "0-1 2-3 4-5 6-7 0-1"},
       {{.bind_to = one_core}, 5, "0 2 4 6 1"},
       {{.bind_to = one_package}, 2, "0-3 0-3"},
       {{.bind_to = one_package}, 5, "0-3 0-3 4-7 4-7 0-3"},
       {{.bind_to = one_thread}, 2, "t0 t8"},
       {{.bind_to = one_thread}, 5, "t0 t2 t4 t6 t8"},
       {{.map_by = one_core}, 5, "0 1 2 3 4"},
       {{.map_by = one_thread}, 3, "t0 t8 t1"},
       {{.map_by = one_package}, 3, "0-3 4-7 0-3"},
       {{.map_by = whole_node}, 2, "0 1"},
       {{.map_by = whole_node}, 5, "0-1 2-3 4-5 6-7 0-1"},
       {{.bind_to = one_core, .map_by = whole_node}, 5, "0 1 2 3 4"},
       {{.bind_to = one_package, .map_by = whole_node}, 3, "0-3 4-7 0-3"},
       {{.bind_to = one_package, .map_by = one_core}, 5, "0-3 0-3 0-3 0-3 4-7"},
       {{.bind_to = one_core, .map_by = one_package}, 5, "0 4 1 5 2"},
       {{.bind_to = one_core, .map_by = one_package, .rank_by = Level::core}, 5, "0 1 2 4 5"},
       {{.map_by = one_core, .rank_by = Level::package}, 5, "0 4 1 2 3"},
       {{.bind_to = one_core,
         .map_by = one_package,
         .rank_by = Level::package,
         .rank_by_fill = true},
        6,
        "0 1 2 4 5 6"},
       {{.ranks_per_part = Parts{Level::package, 2}}, 4, "0-1 2-3 4-5 6-7"},
       {{.bind_to = one_core, .ranks_per_part = Parts{Level::package, 2}}, 4, "0 1 4 5"},
       {{.ranks_per_part = Parts{Level::package, 2}, .cpus_per_rank = 2}, 4, "0-1 2-3 4-5 6-7"},
       {{.cpus_per_rank = 2}, 3, "0-1 2-3 4-5"},
       {{.map_by = one_package, .cpus_per_rank = 2}, 3, "0-1 4-5 2-3"},
       {{.bind_to = one_thread, .cpus_per_rank = 2}, 3, "0 1 2"},
       {{.bind_to = one_core, .overload_allowed = true}, 10, "0 2 4 6 1 3 5 7 0 2"}});
}

TEST(Binding, AsOpenMpi5) {
  expect_as_peer(
      Dialect::openmpi5,
      {{default_binding(Dialect::openmpi5, 5, false), 5, "0 1 2 3 4"},
       {{.bind_to = one_package}, 2, "0-3 4-7"},
       {{.bind_to = one_package}, 5, "0-3 0-3 0-3 4-7 4-7"},
       {{.bind_to = one_numa}, 5, "0-1 0-1 2-3 4-5 6-7"},
       {{.map_by = whole_node}, 5, "0-1 0-1 2-3 2-3 4-5"},
       {{.bind_to = one_package, .map_by = whole_node}, 5, "0-3 0-3 0-3 0-3 4-7"},
       {{.bind_to = one_core, .map_by = one_package}, 5, "0 1 2 4 5"},
       {{.bind_to = one_core, .map_by = one_package, .rank_by = Level::package}, 5, "0 4 1 5 2"},
       {{.bind_to = one_core, .map_by = one_package, .rank_by = Level::node}, 5, "0 4 1 5 2"},
       {{.ranks_per_part = Parts{Level::package, 2}}, 4, "0-3 0-3 4-7 4-7"},
       {{.ranks_per_part = Parts{Level::node, 4}}, 4, "0-1 0-1 2-3 2-3"},
       {{.map_by = one_package, .cpus_per_rank = 2}, 3, "0-1 2-3 4-5"},
       {{.cpus_per_rank = 3}, 2, "0-2 4-6"},
       {{.cpus_per_rank = 3, .hwthreads_as_cpus = true}, 2, "t0-1,8 t2,9-10"},
       {{.cpu_list = {5, 1, 2}, .cpu_list_ordered = true}, 3, "5 1 2"},
       {{.map_by = one_package}, 10, "- - - - - - - - - -"},
       {{.bind_to = one_core, .overload_allowed = true}, 10, "0 0 1 1 2 3 4 5 6 7"}});
}

TEST(Binding, AsHydra) {
  const auto cores = [](int count) { return Parts{Level::core, count}; };
  expect_as_peer(Dialect::hydra,
                 {{default_binding(Dialect::hydra, 2, false), 2, "- -"},
                  {{.map_by = one_package}, 2, "- -"},
                  {{.bind_to = cores(3)}, 4, "0-2 3-5 0,6-7 1-3"},
                  {{.bind_to = one_package}, 3, "0-3 4-7 0-3"},
                  {{.bind_to = one_core, .map_by = one_package}, 5, "0 4 1 5 2"},
                  {{.bind_to = one_core, .map_by = Parts{Level::package, 2}}, 5, "0 1 2 3 4"},
                  {{.bind_to = one_package, .map_by = cores(3)}, 3, "0-3 0-3 4-7"},
                  {{.bind_to = cores(2), .map_by = cores(3)}, 5, "0-1 3-4 6-7 1-2 4-5"},
                  {{.bind_to = cores(3), .map_by = one_package}, 5, "0-2 4-6 0-1,3 4-5,7 0,2-3"},
                  {{.bind_to = one_thread, .map_by = one_numa}, 5, "t0 t2 t4 t6 t8"}});
}

TEST(Binding, EachLaunchersOptionsWorkUnderTheOthersDialect) {
  EXPECT_EQ(bound_cores({.bind_to = Parts{Level::core, 4}}, Dialect::openmpi4, 2), "0-3 4-7");
  EXPECT_EQ(bound_cores({.cpus_per_rank = 4}, Dialect::hydra, 2), "0-3 4-7");
}

TEST(Binding, OpenMpisDefaultFollowsTheWholeLaunch) {
  const auto bound = bind_ranks(two_sockets(), first_ranks(16), {.bind_to = one_core},
                                Dialect::openmpi4, {0, 1}, 4);
  EXPECT_EQ(bound[1], (CpuSet{2, 10}));
  EXPECT_EQ(bound_cores(default_binding(Dialect::openmpi4, 2, true), Dialect::openmpi4, 2), "- -");
}

TEST(Binding, OpenMpisDefaultCountsThreadsWhenAsked) {
  Binding binding = default_binding(Dialect::openmpi4, 2, false);
  binding.hwthreads_as_cpus = true;
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 2), "t0 t8");
}

TEST(Binding, ACpusetWithHolesIsCountedByWhatItHas) {
  const CpuSet holes{1, 4, 6, 7, 9, 12, 14, 15};
  for (const Dialect dialect : {Dialect::openmpi4, Dialect::hydra}) {
    EXPECT_EQ(bound_cores({.bind_to = one_core, .map_by = one_package}, dialect, 4, holes),
              "1 4 6 7");
    EXPECT_EQ(bound_cores({.bind_to = one_package, .map_by = one_package}, dialect, 2, holes),
              "1 4,6-7");
    EXPECT_EQ(bound_cores({.cpu_list = {1, 3}}, dialect, 2, holes), "4,7 4,7");
    EXPECT_EQ(bound_cores({.bind_to = one_core, .cpu_list = {1, 3}}, dialect, 2, holes), "4 7");
  }
}

TEST(Binding, RanksOnEveryThreadShareCoresOnlyIfAllowed) {
  const CpuSet four_cores{0, 1, 2, 3, 8, 9, 10, 11};
  Binding binding{.bind_to = one_core, .map_by = one_core};
  EXPECT_THAT([&] { bound_cores(binding, Dialect::openmpi4, 8, four_cores); },
              ThrowsMessage<Error>(HasSubstr("8 ranks with 1 core each: the launch has 4 cores")));
  binding.if_supported = true;
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 5, four_cores), "- - - - -");
  binding.overload_allowed = true;
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 8, four_cores), "0 1 2 3 0 1 2 3");
}

TEST(Binding, PeCountsThreadsWhereOnlyTheyAreEnough) {
  const Binding binding{.cpus_per_rank = 2, .overload_allowed = true};
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 1, {3, 11}), "3");
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 2, {0, 1, 8, 9}), "0 1");
  EXPECT_EQ(bound_cores(binding, Dialect::openmpi4, 1, {0, 1, 8, 9}), "0-1");
}

TEST(Binding, NumbersFromRankFilesAndLists) {
  const Binding file{
      .cores_by_rank = {{0, {{{}, {2, 3}}}}, {1, {{1, {0}}, {0, {1}}}}, {2, {{1, {}}}}}};
  EXPECT_EQ(bound_cores(file, Dialect::openmpi4, 4), "2-3 1,4 4-7 -");
  EXPECT_EQ(bind_ranks(two_sockets(), first_ranks(16), file, Dialect::openmpi4, {1})[0],
            (CpuSet{1, 4, 9, 12}));
  EXPECT_EQ(bound_cores({.cpus_by_local_rank = {{2, 0}, {5}}}, Dialect::hydra, 3), "t0,2 t5 t0,2");
}

TEST(Binding, WhatCannotBeDoneIsRefusedWithTheNumbers) {
  const CpuSet first_package{0, 1, 2, 3, 8, 9, 10, 11};
  for (const PeerCase& each : std::vector<PeerCase>{
           {{.cpus_per_rank = 5}, 1, "1 rank with 5 cores each: the launch has 4 cores"},
           {{.bind_to = Parts{Level::core, 5}}, 1, "to 5 cores: the launch has 4 cores"},
           {{.bind_to = Parts{Level::l1cache}}, 1, "0 L1 caches"},
           {{.ranks_per_part = one_package}, 2, "2 ranks at 1 for each of the 1 package"},
           {{.ranks_per_part = one_numa, .cpus_per_rank = 3},
            1,
            "3 cores out of 1 NUMA domain of 2"},
           {{.cpu_list = {4}}, 1, "names number 4, but the launch on this node has 4 cores"},
           {{.cpu_list = {0}, .cpu_list_ordered = true},
            2,
            "2 ranks with 1 core each to a list of 1"},
           {{.cpus_by_local_rank = {{3, 4}}},
            1,
            "rank 0 to CPUs 3-4: the launch has only 0-3,8-11"},
           {{.cores_by_rank = {{0, {{{}, {4}}}}}}, 1, "rank 0 to CPUs 4,12"},
           {{.cores_by_rank = {{0, {{2, {}}}}}}, 1, "number 2, but the node has 2 packages"}}) {
    EXPECT_THAT([&] { bound_cores(each.binding, Dialect::openmpi4, each.ranks, first_package); },
                ThrowsMessage<Error>(HasSubstr(each.expected)));
  }
}

TEST(Binding, RanksStayInsideAndApartWhenTheyFit) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const Level levels[] = {Level::core, Level::l3cache, Level::numa, Level::package, Level::node};
  for (int trial = 0; trial < 1000; ++trial) {
    SCOPED_TRACE(trial);
    const Topology topology = synthetic_node(up_to(3), up_to(2), up_to(4), up_to(2));
    CpuSet allowed = cpus_of(topology.threads);
    std::erase_if(allowed, [&](int cpu) { return cpu > 0 && up_to(3) == 1; });
    const Parts unit = up_to(2) == 1 ? one_core : one_thread;
    const int units =
        static_cast<int>(parts_of(threads_among(topology.threads, allowed), unit.level).size());
    const int width = up_to(2) == 1 ? 1 : up_to(units);
    Binding binding{.bind_to = unit};
    if (width > 1) binding.cpus_per_rank = width;
    if (up_to(4) > 1) binding.map_by = Parts{levels[up_to(5) - 1]};
    if (up_to(4) == 1) binding.rank_by = levels[up_to(5) - 1];
    const auto ranks = first_ranks(up_to(units / width));

    const auto bound =
        bind_ranks(topology, allowed, binding, static_cast<Dialect>(up_to(4) - 1), ranks);

    ASSERT_EQ(bound.size(), ranks.size());
    std::set<int> free(allowed.begin(), allowed.end());
    for (const CpuSet& cpus : bound) {
      ASSERT_EQ(std::ssize(parts_of(threads_among(topology.threads, cpus), unit.level)), width);
      for (const int cpu : cpus) ASSERT_EQ(free.erase(cpu), 1U) << "CPU " << cpu;
    }
  }
}

TEST(Binding, CountsParts) {
  EXPECT_EQ(count_parts(two_sockets(), Level::numa), 4);
  EXPECT_EQ(count_parts(two_sockets(), Level::hwthread), 16);
  EXPECT_EQ(count_parts(two_sockets(), Level::l1cache), 0);
}

TEST(BindingReport, InEachVersionsFormat) {
  const auto line = [](const Binding& binding, const CpuSet& cpus) {
    return report_binding(two_sockets(), cpus, binding, 3, "n1", 758);
  };
  const Binding four{.report = Binding::Report::openmpi4};
  const Binding five{.report = Binding::Report::openmpi5};
  EXPECT_EQ(line(four, {0, 8, 13}),
            "[n1:00758] MCW rank 3 bound to socket 0[core 0[hwt 0-1]], socket 1[core 5[hwt 1]]: "
            "[BB/../../..][../.B/../..]\n");
  EXPECT_EQ(line(four, first_ranks(16)),
            "[n1:00758] MCW rank 3 is not bound (or bound to all available processors)\n");
  EXPECT_EQ(line(five, {2, 3, 4, 10, 11, 12}),
            "[n1:00758] Rank 3 bound to package[0][core:L2-3] package[1][core:L4]\n");
  EXPECT_EQ(line({.hwthreads_as_cpus = true, .report = five.report}, {8}),
            "[n1:00758] Rank 3 bound to package[0][hwt:L1]\n");
  EXPECT_EQ(line(five, {}),
            "[n1:00758] Rank 3 is not bound (or bound to all available processors)\n");
}

}  // namespace
}  // namespace instep::binding
