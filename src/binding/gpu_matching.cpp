#include "binding/gpu_matching.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "binding/parts.h"
#include "model/error.h"
#include "model/text.h"

namespace instep::binding {
namespace {

int distance_between(const Threads& own, const Threads& near) {
  if (own.empty() || near.empty()) return 0;
  constexpr int other_domain = 100;
  constexpr int other_package = 1000;
  const auto gap = [&](const Topology::Thread& thread, Level level) {
    return std::max({near.front().part(level) - thread.part(level),
                     thread.part(level) - near.back().part(level), 0});
  };
  int sum = 0;
  for (const Topology::Thread& thread : own) {
    if (gap(thread, Level::package) > 0) {
      sum += other_package;
    } else if (gap(thread, Level::hwthread) > 0) {
      sum += other_domain + gap(thread, Level::numa);
    }
  }
  const int count = static_cast<int>(own.size());
  return (sum + count - 1) / count;
}

// The cheapest even assignment, grown one GPU at a time along shortest augmenting paths.
class Assignment {
 public:
  explicit Assignment(std::vector<std::vector<long long>> cost_by_rank)
      : cost_(std::move(cost_by_rank)), ranks_on_(cost_[0].size()) {}

  void give_one_more(int rank) {
    const std::vector<Path> paths = cheapest_paths(rank);
    int end = 0;
    const auto badness = [&](int gpu) {
      return std::tuple(paths[gpu].cost == unreachable, ranks_on_[gpu].size(), paths[gpu].cost);
    };
    for (int gpu = 1; gpu < std::ssize(paths); ++gpu) {
      if (badness(gpu) < badness(end)) end = gpu;
    }
    for (int gpu = end; gpu != nowhere; gpu = paths[gpu].from) {
      ranks_on_[gpu].push_back(paths[gpu].rank);
      if (paths[gpu].from != nowhere) std::erase(ranks_on_[paths[gpu].from], paths[gpu].rank);
    }
  }

  const std::vector<std::vector<int>>& ranks_by_gpu() const { return ranks_on_; }

 private:
  static constexpr long long unreachable = std::numeric_limits<long long>::max();
  static constexpr int nowhere = -1;

  // The last move of a chain that adds a rank to a GPU: `rank` comes to it, leaving `from`.
  struct Path {
    long long cost = unreachable;
    int rank = 0;
    int from = nowhere;
  };

  std::vector<Path> cheapest_paths(int newcomer) const {
    std::vector<Path> paths(ranks_on_.size());
    bool improved = false;
    const auto try_moving = [&](int rank, int from, long long cost_so_far) {
      for (int to = 0; to < std::ssize(paths); ++to) {
        const long long cost = cost_so_far + cost_[rank][to];
        if (cost >= paths[to].cost || contains(ranks_on_[to], rank)) continue;
        paths[to] = {cost, rank, from};
        improved = true;
      }
    };
    try_moving(newcomer, nowhere, 0);
    while (std::exchange(improved, false)) {
      for (int from = 0; from < std::ssize(paths); ++from) {
        if (paths[from].cost == unreachable) continue;
        for (const int rank : ranks_on_[from]) {
          try_moving(rank, from, paths[from].cost - cost_[rank][from]);
        }
      }
    }
    return paths;
  }

  std::vector<std::vector<long long>> cost_;
  std::vector<std::vector<int>> ranks_on_;
};

// Launches take CPUs in the node's order, so they take GPUs in the order of the CPUs near them.
std::vector<int> order_of_preference(const std::vector<VisibleGpu>& gpus, long long taken) {
  std::vector<int> order(gpus.size());
  std::iota(order.begin(), order.end(), 0);
  if (taken == 0) return order;
  std::ranges::stable_sort(order, [&](int a, int b) { return gpus[a].cpus < gpus[b].cpus; });
  std::rotate(order.begin(), order.begin() + taken % std::ssize(order), order.end());
  return order;
}

}  // namespace

int distance_to(const Topology& topology, const CpuSet& cpus, const VisibleGpu& gpu) {
  return distance_between(threads_among(topology.threads, cpus),
                          threads_among(topology.threads, gpu.cpus));
}

GpuMatch match_gpus(const Topology& topology, const std::vector<CpuSet>& cpus_by_rank,
                    const std::vector<VisibleGpu>& gpus, int each) {
  const int ranks = static_cast<int>(cpus_by_rank.size());
  if (ranks == 0) return {};
  auto near = map_list(
      gpus, [&](const VisibleGpu& gpu) { return threads_among(topology.threads, gpu.cpus); });

  // Among equals, earlier ranks get earlier GPUs. All of that weighs less than any distance.
  const long long weight = 1LL * ranks * each * ranks * std::ssize(gpus);
  std::vector<std::vector<long long>> costs(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const Threads own = threads_among(topology.threads, cpus_by_rank[rank]);
    for (long long gpu = 0; gpu < std::ssize(gpus); ++gpu) {
      costs[rank].push_back(distance_between(own, near[gpu]) * weight + (ranks - rank) * gpu);
    }
  }
  Assignment assignment(costs);
  for (int turn = 0; turn < ranks * each; ++turn) assignment.give_one_more(turn / each);

  GpuMatch match{std::vector<std::vector<int>>(ranks)};
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    for (const int rank : assignment.ranks_by_gpu()[gpu]) {
      match.by_rank[rank].push_back(gpu);
      match.distance += costs[rank][gpu] / weight;
    }
  }
  return match;
}

std::vector<std::string> RankGpus::names() const {
  return map_list(chosen, [&](const int position) { return visible.gpus[position].name; });
}

void require_gpus(const VisibleGpus& visible, int each, const std::string& node) {
  if (std::ssize(visible.gpus) >= each) return;
  throw Error(
      fmt::format("cannot give each rank {}: the launch has {} on {}", counted(each, "GPU"),
                  visible.gpus.empty() ? "none" : std::to_string(visible.gpus.size()), node),
      fmt::format("ask Slurm for them (--gpus-per-node={}), and see that no variable such "
                  "as CUDA_VISIBLE_DEVICES hides them",
                  each));
}

std::vector<RankGpus> choose_gpus(const Topology& topology, const std::vector<CpuSet>& cpus_by_rank,
                                  const std::vector<VisibleGpus>& visible_by_rank, int each,
                                  int earlier_ranks) {
  std::vector<RankGpus> choices(cpus_by_rank.size());
  for (std::size_t first = 0; first < choices.size(); ++first) {
    if (!choices[first].chosen.empty()) continue;
    const VisibleGpus& visible = visible_by_rank[first];
    std::vector<std::size_t> group;
    std::vector<CpuSet> cpus;
    for (std::size_t rank = first; rank < choices.size(); ++rank) {
      if (visible_by_rank[rank] != visible) continue;
      group.push_back(rank);
      cpus.push_back(cpus_by_rank[rank]);
    }
    const std::vector<int> order = order_of_preference(visible.gpus, 1LL * earlier_ranks * each);
    const auto gpus = map_list(order, [&](int position) { return visible.gpus[position]; });

    const GpuMatch match = match_gpus(topology, cpus, gpus, each);
    for (std::size_t i = 0; i < group.size(); ++i) {
      RankGpus& choice = choices[group[i]];
      choice.visible = visible;
      for (const int gpu : match.by_rank[i]) choice.chosen.push_back(order[gpu]);
      std::ranges::sort(choice.chosen);
    }
  }
  return choices;
}

}  // namespace instep::binding
