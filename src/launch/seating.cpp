#include "launch/seating.h"

#include <algorithm>

#include "model/error.h"
#include "model/text.h"
#include "os/host.h"
#include "os/topology.h"
#include "slurm/hostlist.h"

namespace instep::launch {
namespace {

std::optional<int> number_in(const Environment& environment, std::string_view name) {
  const auto number = to_integer(lookup(environment, name).value_or(""));
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

int own_rank(const Orders& orders, const Environment& environment) {
  const char* name = orders.role == Orders::Role::task  ? "SLURM_PROCID"
                     : orders.family == Family::openmpi ? "PMIX_RANK"
                                                        : "PMI_RANK";
  const auto rank = number_in(environment, name);
  if (!rank || *rank < 0 || *rank >= orders.layout.size()) {
    throw Error(std::string(name) + " does not name one of the launch's " +
                    counted(orders.layout.size(), "rank"),
                "an srun argument of the site's or yours may have changed the number of tasks");
  }
  return *rank;
}

// What was asked for, or else shares of `width` CPUs each.
Binding binding_for(const Orders& orders, const CpuSet& allowed, int ranks) {
  Binding binding = orders.binding;
  const int available = static_cast<int>(allowed.size());
  if (orders.cpus != Orders::Cpus::given) {
    const int width = orders.cpus_per_rank > 0 ? orders.cpus_per_rank : available / ranks;
    const bool has_choice = ranks > 1 || width < available;
    if (has_choice && width > 0 && width * ranks <= available) binding.cpus_per_rank = width;
  }
  // Slurm may have counted hardware threads as CPUs.
  if (orders.in_job && binding.cpus_per_rank && !binding.hwthreads_as_cpus) {
    binding.hwthreads_as_cpus = os::count_cores(allowed) < *binding.cpus_per_rank * ranks;
  }
  return binding;
}

}  // namespace

env::RankPosition NodeRanks::position(std::size_t index) const {
  const int local_rank = static_cast<int>(first + index);
  return {ranks[local_rank], size,       local_rank, static_cast<int>(ranks.size()),
          local_rank,        node_index, nodes};
}

NodeRanks find_own_ranks(Orders& orders, const Environment& environment) {
  const auto slurm_name = orders.in_job ? lookup(environment, "SLURMD_NODENAME") : std::nullopt;
  NodeRanks own{slurm_name && orders.role != Orders::Role::vendor ? std::string(*slurm_name)
                                                                  : os::host_name()};
  if (orders.layout.size() == 0) {
    int node = 0;
    for (const int tasks :
         slurm::expand_counts(lookup(environment, "SLURM_STEP_TASKS_PER_NODE").value_or(""))) {
      orders.layout.append(node++, tasks);
    }
  }
  const bool all = orders.role == Orders::Role::node;
  const int rank = all ? 0 : own_rank(orders, environment);
  const int node = orders.layout.node_of(rank);
  const std::vector<int> counts = orders.layout.counts();
  const auto in_use = [](int count) { return count > 0; };
  own.ranks = orders.layout.ranks_on(node);
  own.first = std::lower_bound(own.ranks.begin(), own.ranks.end(), rank) - own.ranks.begin();
  own.count = all ? own.ranks.size() : 1;
  own.node_index = static_cast<int>(std::count_if(counts.begin(), counts.begin() + node, in_use));
  own.nodes = static_cast<int>(std::count_if(counts.begin(), counts.end(), in_use));
  own.size = orders.layout.size();
  if (orders.role == Orders::Role::task &&
      number_in(environment, "SLURM_LOCALID") != static_cast<int>(own.first)) {
    throw Error(
        "Slurm put rank " + std::to_string(rank) + " on " + own.node +
            ", which is not where the plan has it",
        "an srun argument of the site's or yours may have changed the distribution; see --dry-run");
  }
  return own;
}

Seating seat_own_ranks(const Orders& orders, const NodeRanks& own, const Environment& environment) {
  Seating seating;
  CpuSet allowed = os::allowed_cpus();
  std::vector<int> ranks = own.ranks;
  std::size_t first = own.first;
  if (orders.cpus == Orders::Cpus::claim) {
    seating.claims = os::claim_cpus(std::string(lookup(environment, "SLURM_JOB_ID").value_or("")),
                                    allowed, own.count * orders.cpus_per_rank);
  }
  if (!seating.claims.cpus.empty()) {
    allowed = seating.claims.cpus;
    ranks = {own.ranks.begin() + static_cast<long>(first),
             own.ranks.begin() + static_cast<long>(first + own.count)};
    first = 0;
  }
  try {
    const Binding binding = binding_for(orders, allowed, static_cast<int>(ranks.size()));
    const std::vector<Seat> seats =
        seat_ranks(binding, orders.dialect, allowed, ranks, own.node, own.size);
    seating.seats = {seats.begin() + static_cast<long>(first),
                     seats.begin() + static_cast<long>(first + own.count)};
  } catch (const Error& error) {
    // Slurm can be told of CPUs that a node does not have, and then nothing can be bound to them.
    const int promised =
        orders.in_job ? number_in(environment, "SLURM_CPUS_ON_NODE").value_or(0) : 0;
    if (promised <= static_cast<int>(allowed.size())) throw;
    seating.seats.resize(own.count);
    seating.warning = "the ranks on " + own.node + " are not bound: Slurm counts " +
                      counted(promised, "CPU") + " there, but they can use " +
                      std::to_string(allowed.size());
  }
  for (Seat& seat : seating.seats) {
    if (seat.cpus.empty()) seat.cpus = seating.claims.cpus;
  }
  return seating;
}

}  // namespace instep::launch
