#pragma once

#include <map>
#include <optional>
#include <vector>

namespace instep {

// The parts of a node, smallest first.
enum class Level { hwthread, core, l1cache, l2cache, l3cache, numa, package, node };

// Processors by the kernel's numbers, ascending.
using CpuSet = std::vector<int>;

// A count of parts of a node: Hydra's `core:4`, or the `2:socket` of Open MPI's `ppr`.
struct Parts {
  Level level = Level::core;
  int count = 1;
  bool operator==(const Parts&) const = default;
};

// Cores by hwloc's logical numbers, as a rank file's `slot=0-3` or `slot=1:0,2` gives them.
struct CoreChoice {
  std::optional<int> package;  // given: `cores` count from the start of this package
  std::vector<int> cores;      // empty: all of them
  bool operator==(const CoreChoice&) const = default;
};

struct MemoryPolicy {
  enum class Kind { inherited, first_touch, bind, interleave };
  Kind kind = Kind::inherited;
  std::vector<int> numa_nodes;  // empty: those near the rank's CPUs
  bool operator==(const MemoryPolicy&) const = default;
};

// Where the ranks of a node go within it. Numbers and counts refer to the CPUs that the launch
// really has there, not to the whole machine, except where a field says otherwise.
struct Binding {
  enum class Report { none, openmpi4, openmpi5 };

  bool unbound = false;                    // --bind-to none
  std::optional<Parts> bind_to;            // each rank gets this many parts
  std::optional<Parts> map_by;             // successive ranks go this many parts apart
  std::optional<Parts> ranks_per_part;     // ppr: `count` ranks on each part of `level`
  std::optional<Level> rank_by;            // the order in which mapped ranks are numbered
  bool rank_by_fill = false;               // number all the ranks of one part before the next
  std::optional<int> cpus_per_rank;        // PE=n
  bool hwthreads_as_cpus = false;          // a CPU is a hardware thread, not a core
  bool overload_allowed = false;           // more ranks than CPUs may be bound to a part
  bool if_supported = false;               // a binding that cannot be made is dropped
  std::vector<int> cpu_list;               // --cpu-set: use only these CPUs, by logical number
  bool cpu_list_ordered = false;           // ... one for each rank, in order
  std::vector<CpuSet> cpus_by_local_rank;  // Hydra's `user:0+2,1+4`: the kernel's numbers, cycled
  std::map<int, std::vector<CoreChoice>> cores_by_rank;  // a rank file; numbers of the whole node
  int gpus_per_rank = 0;                                 // 0: GPUs are left alone
  MemoryPolicy memory;
  Report report = Report::none;

  bool operator==(const Binding&) const = default;

  bool names_cpus() const {
    return !cpu_list.empty() || !cpus_by_local_rank.empty() || !cores_by_rank.empty();
  }
  // Whether anything here chooses CPUs, rather than leaving them to Slurm or the dialect's default.
  bool chooses_cpus() const {
    return unbound || bind_to || map_by || ranks_per_part || cpus_per_rank || names_cpus();
  }
};

}  // namespace instep
