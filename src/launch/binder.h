#pragma once

#include <string>
#include <vector>

#include "model/binding.h"
#include "model/library.h"

namespace instep::launch {

// Where one rank runs within its node.
struct Seat {
  CpuSet cpus;          // empty: leave as is
  MemoryPolicy memory;  // with its NUMA nodes filled in
  std::string report;   // the --report-bindings line with its newline, or empty
};

// A seat for each of `ranks`, the world's ranks on this node in ascending order. It loads hwloc
// only if the binding needs it. A binding that asks for a report but chooses no CPUs reports
// `allowed`, which is what Slurm bound the ranks to. `world_size` is as for place::bind_ranks.
std::vector<Seat> seat_ranks(const Binding& binding, Dialect dialect, const CpuSet& allowed,
                             const std::vector<int>& ranks, const std::string& host,
                             int world_size = 0);

// Holds a seat in the form that the kernel takes.
class SeatTaker {
 public:
  explicit SeatTaker(const Seat& seat);

  // Binds the calling process. Async-signal-safe, for use after vfork. False with errno set.
  bool take() const noexcept;

 private:
  std::vector<unsigned long> cpu_mask_;
  std::vector<unsigned long> numa_mask_;
  MemoryPolicy::Kind memory_kind_;
};

}  // namespace instep::launch
