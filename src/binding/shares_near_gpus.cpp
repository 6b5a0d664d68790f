#include <algorithm>
#include <tuple>

#include "binding/gpu_matching.h"
#include "binding/shares_of_node.h"

namespace instep::binding {
namespace {

// The GPUs that hang on one part of the node, and the ranks that should run there.
struct Home {
  Threads near;  // the node's, whether or not the launch has them
  int gpus = 0;
  int ranks = 0;
};

Threads within(const Threads& pool, const Home& home, Level level) {
  Threads inside;
  std::ranges::copy_if(pool, std::back_inserter(inside), [&](const Topology::Thread& thread) {
    return thread.part(level) >= home.near.front().part(level) &&
           thread.part(level) <= home.near.back().part(level);
  });
  return inside;
}

int narrowest(const std::vector<CpuSet>& shares) {
  return static_cast<int>(std::ranges::min(shares, {}, &CpuSet::size).size());
}

std::vector<Home> homes_of(const Topology& topology, const std::vector<VisibleGpu>& gpus) {
  std::map<CpuSet, int> counts;
  for (const VisibleGpu& gpu : gpus) ++counts[gpu.cpus];
  std::vector<Home> homes;
  for (const auto& [cpus, count] : counts) {
    const Threads near = threads_among(topology.threads, cpus);
    homes.push_back({near.empty() ? topology.threads : near, count});
  }
  return homes;
}

// GPUs are shared as little as can be. Within that, a rank goes where it finds CPUs.
void deal_ranks(std::vector<Home>& homes, const Threads& pool, int ranks, int width,
                int gpus_each) {
  const auto badness = [&](const Home& home) {
    const int sharers = ((home.ranks + 1) * gpus_each + home.gpus - 1) / home.gpus;
    const auto is_full = [&](Level level) {
      return std::ssize(within(pool, home, level)) < (home.ranks + 1LL) * width;
    };
    return std::tuple(sharers, is_full(Level::hwthread), is_full(Level::package),
                      1.0 * home.ranks / home.gpus);
  };
  for (; ranks > 0; --ranks) ++std::ranges::min_element(homes, {}, badness)->ranks;
}

// Those that do not fit at home stay in its package if they can. Empty if some fit nowhere.
std::vector<CpuSet> settle_at_homes(std::vector<Home> homes, Threads free, int width) {
  const Threads pool = free;
  std::map<int, CpuSet> in_order;
  for (const Level level : {Level::hwthread, Level::package, Level::node}) {
    for (Home& home : homes) {
      const Threads room = within(free, home, level);
      const int ranks = std::min(home.ranks, static_cast<int>(room.size()) / width);
      home.ranks -= ranks;
      for (const CpuSet& share : share_out(room, ranks, width)) {
        std::erase_if(free, [&](const Topology::Thread& thread) {
          return std::ranges::binary_search(share, thread.cpu);
        });
        in_order[threads_among(pool, share)[0].part(Level::hwthread)] = share;
      }
    }
  }
  std::vector<CpuSet> shares;
  if (std::ranges::any_of(homes, [](const Home& home) { return home.ranks > 0; })) return shares;
  for (auto& entry : in_order) shares.push_back(std::move(entry.second));
  return shares;
}

// The most threads that every rank can have at home in cores of its own; 0 if there are none.
int width_at_homes(const std::vector<Home>& homes, const Threads& pool) {
  int width = static_cast<int>(pool.size());
  for (const Home& home : homes) {
    if (home.ranks == 0) continue;
    const Threads room = within(pool, home, Level::hwthread);
    if (std::ssize(parts_of(room, Level::core)) < home.ranks) return 0;
    width = std::min(width, narrowest(share_out(room, home.ranks, 0)));
  }
  return width;
}

}  // namespace

std::vector<CpuSet> share_out_near(const Topology& topology, const Threads& pool, int ranks,
                                   int threads_each, const std::vector<VisibleGpu>& gpus,
                                   int gpus_each) {
  std::vector<CpuSet> best = share_out(pool, ranks, threads_each);
  if (best.empty() || best[0].empty()) return best;
  long long least = match_gpus(topology, best, gpus, gpus_each).distance;
  if (least == 0) return best;

  const int full_width = narrowest(best);
  std::vector<Home> homes = homes_of(topology, gpus);
  deal_ranks(homes, pool, ranks, full_width, gpus_each);
  const auto consider = [&](int width) {
    std::vector<CpuSet> shares = settle_at_homes(homes, pool, width);
    const long long distance = match_gpus(topology, shares, gpus, gpus_each).distance;
    if (shares.empty() || distance >= least) return;
    least = distance;
    best = std::move(shares);
  };
  consider(full_width);
  if (const int width = width_at_homes(homes, pool);
      threads_each == 0 && width < full_width && 2 * width >= full_width) {
    consider(width);
  }
  return best;
}

}  // namespace instep::binding
