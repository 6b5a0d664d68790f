#pragma once

#include "mpirun/plan/plan.h"
#include "slurm/node_names.h"

namespace instep::plan {

// Room for consecutive ranks on one node.
struct Slots {
  int node = 0;
  int count = 0;
  std::optional<int> most;  // even when oversubscribing
};

// The nodes that a launch can use, and the way from a user's names to them.
class Hosts {
 public:
  // The job's nodes, or this host.
  explicit Hosts(const Facts& facts);

  // The room that `list` offers, in its order. Outside a job, a new name becomes a new node.
  // Throws Error for a host outside the job.
  std::vector<Slots> resolve(const HostList& list);

  const std::vector<PlannedNode>& nodes() const { return nodes_; }

 private:
  std::optional<int> find(const std::string& name);
  int node_of(const HostEntry& entry);
  Slots slots_of(const HostEntry& entry, int node) const;

  const Facts& facts_;
  std::vector<PlannedNode> nodes_;
  std::optional<slurm::NodeNames> names_;  // made when first needed
};

// "job 4711, which has 4 CPUs on n[1-2]", or the like for this host.
std::string describe_room(const Facts& facts);

// Where the library's own launcher would put a launch's ranks in a job, by its rules. None outside
// a job, and for the rarer mappings.
std::optional<Layout> launchers_layout(Facts facts);

}  // namespace instep::plan
