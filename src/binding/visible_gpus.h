#pragma once

#include "model/environment.h"
#include "model/topology.h"

// The variables that choose GPUs, as each vendor's runtime reads them.
namespace instep::binding {

struct VisibleGpu {
  std::string name;  // as its runtime's variable lists it
  CpuSet cpus;       // those nearest to it; empty: unknown
  bool operator==(const VisibleGpu&) const = default;
};

struct VisibleGpus {
  std::optional<Gpu::Vendor> vendor;  // none: only a variable tells of them
  std::vector<VisibleGpu> gpus;
  bool are_all = false;  // the variables hide none that the process could open
  bool operator==(const VisibleGpus&) const = default;
};

// The GPUs that a process with this environment would see.
VisibleGpus visible_gpus(const Topology& topology, const Environment& environment);

// Changes the environment that `visible` came from, so that it shows only those at these positions.
void show_only(const VisibleGpus& visible, const std::vector<int>& chosen,
               Environment& environment);

}  // namespace instep::binding
