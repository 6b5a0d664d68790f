// Chooses the CPUs and GPUs of a node's ranks, among the job's. It loads hwloc only if it must.
#pragma once

#include "agent/agent.h"
#include "binding/node_binding.h"
#include "binding/parts.h"

namespace instep::agent {

// Where one rank runs within its node.
struct RankPlacement {
  CpuSet cpus;          // empty: leave as is
  MemoryPolicy memory;  // with its NUMA nodes filled in
  std::string report;   // the --report-bindings line with its newline, or empty
  binding::RankGpus gpus;
};

struct PlacedRanks {
  std::vector<int> ranks;
  std::vector<RankPlacement> placements;
  std::vector<Locality> localities;
  std::string warning;  // why ranks that should be bound are not
  std::string picture;  // of the node, for --report-bindings
};

class Binder {
 public:
  // `allowed` is what this process may use.
  Binder(const Assignment& assignment, CpuSet allowed);

  // For `ranks`, the launched world's on this node in ascending order. Throws Error.
  PlacedRanks place(const std::vector<int>& ranks, const binding::EnvironmentOf& environment_of);

  // Of those that are bound among a spawned world's ranks, which have these CPUs.
  std::vector<Locality> locate(const std::vector<int>& ranks,
                               const std::vector<CpuSet>& cpus) const;

  // Narrows a rank's variables to its own GPUs, if the launch asks for that. Throws Error.
  void show_gpus(const RankPlacement& placement, Environment& environment);

  // On the cores that the fewest living ranks use, if the launch binds its ranks at all.
  RankPlacement place_spawned();
  void vacate(const CpuSet& cpus);

 private:
  bool binds() const { return spec_.binds_shares || binding::asks_to_bind(spec_.binding); }
  bool reports() const { return spec_.binding.report != Binding::Report::none; }
  bool lacks_promised_cpus() const;
  bool needs_topology(int ranks) const;
  void look_at_node();
  RankPlacement complete(CpuSet cpus);

  const LaunchSpec& spec_;
  const NodeSpec& node_;
  bool has_other_topology_;
  CpuSet allowed_;
  std::optional<Topology> topology_;
  binding::Threads of_job_;  // empty: unknown
  std::map<int, int> ranks_on_cpu_;
  int ranks_given_gpus_ = 0;
};

}  // namespace instep::agent
