#pragma once

#include "binding/gpu_matching.h"
#include "model/launch_spec.h"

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

}  // namespace instep::binding
