#pragma once

#include <vector>

#include "binding/binding_parts.h"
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

}  // namespace instep::binding
