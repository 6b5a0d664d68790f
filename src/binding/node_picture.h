#pragma once

#include "binding/visible_gpus.h"

namespace instep::binding {

struct DrawnRank {
  int rank = 0;
  CpuSet cpus;                    // where it may run
  std::vector<std::string> gpus;  // the names of its own
};

// A node's sockets, NUMA domains, cores and GPUs, with the ranks on each. `usable` are the CPUs
// that the launch has there. Every line ends in a newline.
std::string draw_node(const std::string& name, const Topology& topology, const CpuSet& usable,
                      const std::vector<VisibleGpu>& gpus, const std::vector<DrawnRank>& ranks);

}  // namespace instep::binding
