#pragma once

#include "binding/gpu_matching.h"
#include "binding/visible_gpus.h"
#include "model/launch_spec.h"
#include "model/topology.h"

// The CPUs and GPUs of one node's ranks. The node's agent applies them, and --explain draws them.
namespace instep::binding {

struct RankBinding {
  int rank = 0;
  CpuSet cpus;    // empty: not bound
  RankGpus gpus;  // none are chosen unless the launch asks for it
};

struct NodeBinding {
  std::vector<RankBinding> by_rank;
  CpuSet usable;        // where a rank that is not bound runs
  std::string warning;  // why ranks that should be bound are not
};

// The variables that a program's ranks would have on the node.
using EnvironmentOf = std::function<Environment(const Program&)>;

// Whether the binding's options, rather than even shares, choose the CPUs.
bool asks_to_bind(const Binding& binding);

// For `ranks`, the world's on the node in ascending order, started by a process that is `allowed`
// those CPUs. Throws Error.
NodeBinding bind_node(const Topology& topology, const CpuSet& allowed, const LaunchSpec& spec,
                      const NodeSpec& node, const std::vector<int>& ranks,
                      const EnvironmentOf& environment_of);

// The node with its ranks, in lines that end in a newline.
std::string draw_node_binding(const std::string& name, const Topology& topology,
                              const NodeBinding& on_node);

// The line that --report-bindings prints for a rank, with its newline. Empty `cpus`: unbound.
std::string report_binding(const Topology& topology, const CpuSet& cpus, const Binding& binding,
                           int rank, const std::string& host, int process_id);

// For those of a node's `ranks` that are bound, which is where `cpus` is not empty.
std::vector<Locality> localities(const Topology& topology, const std::vector<int>& ranks,
                                 const std::vector<CpuSet>& cpus);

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
