#include "binding/rank_gpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "binding/gpu_matching.h"
#include "model/error.h"
#include "model/text.h"

namespace instep::binding {
namespace {

// Launches take CPUs in the node's order, so they take GPUs in the order of the CPUs near them.
std::vector<int> order_of_preference(const std::vector<VisibleGpu>& gpus, long long taken) {
  std::vector<int> order(gpus.size());
  std::iota(order.begin(), order.end(), 0);
  if (taken == 0) return order;
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return gpus[a].cpus < gpus[b].cpus; });
  std::rotate(order.begin(), order.begin() + taken % std::ssize(order), order.end());
  return order;
}

}  // namespace

std::vector<std::string> RankGpus::names() const {
  std::vector<std::string> names;
  names.reserve(chosen.size());
  for (const int position : chosen) names.push_back(visible.gpus[position].name);
  return names;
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
    std::vector<VisibleGpu> gpus;
    gpus.reserve(order.size());
    for (const int position : order) gpus.push_back(visible.gpus[position]);

    const GpuMatch match = match_gpus(topology, cpus, gpus, each);
    for (std::size_t i = 0; i < group.size(); ++i) {
      RankGpus& choice = choices[group[i]];
      choice.visible = visible;
      for (const int gpu : match.by_rank[i]) choice.chosen.push_back(order[gpu]);
      std::sort(choice.chosen.begin(), choice.chosen.end());
    }
  }
  return choices;
}

}  // namespace instep::binding
