#pragma once

#include "binding/visible_gpus.h"

namespace instep::binding {

struct GpuMatch {
  std::vector<std::vector<int>> by_rank;  // positions in the list of GPUs, ascending
  long long distance = 0;                 // of all ranks from all their GPUs
};

// 0 if all of `cpus` are next to the GPU. More in another NUMA domain, most in another package.
int distance_to(const Topology& topology, const CpuSet& cpus, const VisibleGpu& gpu);

// Gives `each` different GPUs to every rank, which runs on its entry of `cpus_by_rank`. No GPU has
// two ranks more than another, and within that the distance is the least possible. There must be
// at least `each` GPUs.
GpuMatch match_gpus(const Topology& topology, const std::vector<CpuSet>& cpus_by_rank,
                    const std::vector<VisibleGpu>& gpus, int each);

struct RankGpus {
  VisibleGpus visible;      // what the rank would see otherwise
  std::vector<int> chosen;  // positions in that

  std::vector<std::string> names() const;
};

// Throws Error unless a rank on `node` can have `each` of them.
void require_gpus(const VisibleGpus& visible, int each, const std::string& node);

// The `each` nearest GPUs for every rank. Ranks that see the same ones share them out. Among GPUs
// that are equally near, those that `earlier_ranks` of other launches would take come last.
std::vector<RankGpus> choose_gpus(const Topology& topology, const std::vector<CpuSet>& cpus_by_rank,
                                  const std::vector<VisibleGpus>& visible_by_rank, int each,
                                  int earlier_ranks = 0);

}  // namespace instep::binding
