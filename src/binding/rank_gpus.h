#pragma once

#include <string>
#include <vector>

#include "binding/visible_gpus.h"

namespace instep::binding {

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
