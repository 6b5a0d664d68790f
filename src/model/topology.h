#pragma once

#include <array>
#include <string>

#include "model/binding.h"

namespace instep {

struct Gpu {
  enum class Vendor { nvidia, amd, intel };

  Vendor vendor = Vendor::nvidia;
  std::string address;     // on the PCI bus: 0000:c1:00.0
  std::string uuid;        // as a list of visible devices may name it, or empty
  CpuSet cpus;             // those nearest to it
  bool accessible = true;  // false: a cgroup hides it, and its runtime does not count it

  bool operator==(const Gpu&) const = default;
};

// A node, as the hardware threads that it has and the parts that each belongs to.
struct Topology {
  struct Thread {
    int cpu = 0;  // the kernel's number
    // For each Level, the logical number of the part that holds this thread, counted from 0 in the
    // order of `threads`; `absent` where the node has no such part. Cores, NUMA domains and
    // packages are never absent.
    std::array<int, static_cast<int>(Level::node) + 1> parts{};
    int numa_node = 0;  // the kernel's number of the nearest memory

    int part(Level level) const { return parts[static_cast<int>(level)]; }
    bool operator==(const Thread&) const = default;
  };

  static constexpr int absent = -1;

  std::vector<Thread> threads;  // in hwloc's logical order, so each part's are adjacent
  std::vector<Gpu> gpus;        // if asked for; each vendor's in the order that its runtime counts
  bool is_this_node = true;     // false: another machine's, to compute bindings on but not to apply

  bool operator==(const Topology&) const = default;
};

// Where a rank is bound, as Open MPI asks PMIx for it.
struct Locality {
  int rank = 0;
  std::string cpus;      // the kernel's numbers: "0-1"
  std::string parts;     // that hold them, by logical number: "SK0:L30:L20:L10:CR0:HT0-1:NM0"
  int package_rank = 0;  // among the node's ranks that begin in its package
};

}  // namespace instep
