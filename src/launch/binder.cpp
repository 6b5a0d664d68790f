#include "launch/binder.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "os/topology.h"
#include "place/binding.h"
#include "place/binding_parts.h"
#include "place/binding_report.h"

namespace instep::launch {
namespace {

constexpr std::size_t mask_word_bits = sizeof(unsigned long) * CHAR_BIT;

std::vector<unsigned long> kernel_mask(const std::vector<int>& numbers) {
  std::vector<unsigned long> mask;
  for (const std::size_t number : numbers) {
    mask.resize(std::max(mask.size(), number / mask_word_bits + 1));
    mask[number / mask_word_bits] |= 1UL << number % mask_word_bits;
  }
  return mask;
}

std::vector<int> numa_nodes_near(const place::Threads& threads) {
  std::vector<int> nodes;
  for (const Topology::Thread& thread : threads) nodes.push_back(thread.numa_node);
  std::sort(nodes.begin(), nodes.end());
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

}  // namespace

std::vector<Seat> seat_ranks(const Binding& binding, Dialect dialect, const CpuSet& allowed,
                             const std::vector<int>& ranks, const std::string& host,
                             int world_size) {
  using Kind = MemoryPolicy::Kind;
  const MemoryPolicy& memory = binding.memory;
  const bool binds = binding.chooses_cpus() && (!binding.unbound || !binding.cpu_list.empty());
  const bool reports = binding.report != Binding::Report::none;
  const bool wants_near_memory =
      (memory.kind == Kind::bind || memory.kind == Kind::interleave) && memory.numa_nodes.empty();
  std::vector<Seat> seats(ranks.size(), Seat{{}, memory});
  if (!binds && !reports && !wants_near_memory) return seats;

  const Topology topology = os::load_topology();
  std::vector<CpuSet> bound(ranks.size());
  if (binds) bound = place::bind_ranks(topology, allowed, binding, dialect, ranks, world_size);
  const bool has_whole_node = allowed == place::cpus_of(topology.threads);
  for (std::size_t i = 0; i < seats.size(); ++i) {
    Seat& seat = seats[i];
    seat.cpus = std::move(bound[i]);
    if (wants_near_memory) {
      seat.memory.numa_nodes = numa_nodes_near(
          place::threads_among(topology.threads, seat.cpus.empty() ? allowed : seat.cpus));
    }
    if (reports) {
      const CpuSet& shown = binding.chooses_cpus() || has_whole_node ? seat.cpus : allowed;
      seat.report = place::report_binding(topology, shown, binding, ranks[i], host, getpid());
    }
  }
  return seats;
}

SeatTaker::SeatTaker(const Seat& seat)
    : cpu_mask_(kernel_mask(seat.cpus)),
      numa_mask_(kernel_mask(seat.memory.numa_nodes)),
      memory_kind_(seat.memory.kind) {}

bool SeatTaker::take() const noexcept {
  if (!cpu_mask_.empty() &&
      sched_setaffinity(0, cpu_mask_.size() * sizeof cpu_mask_[0],
                        reinterpret_cast<const cpu_set_t*>(cpu_mask_.data())) != 0) {
    return false;
  }
  using Kind = MemoryPolicy::Kind;
  if (memory_kind_ == Kind::inherited) return true;
  if (memory_kind_ == Kind::first_touch) {
    return syscall(SYS_set_mempolicy, MPOL_LOCAL, nullptr, 0UL) == 0;
  }
  // The kernel reads one bit fewer than it is told.
  return syscall(SYS_set_mempolicy, memory_kind_ == Kind::bind ? MPOL_BIND : MPOL_INTERLEAVE,
                 numa_mask_.data(), numa_mask_.size() * mask_word_bits + 1) == 0;
}

}  // namespace instep::launch
