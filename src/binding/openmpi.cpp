#include <numeric>
#include <span>

#include "binding/parts.h"
#include "model/error.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {
namespace {

struct Policy {
  Level cpu;
  Level map;
  Level bind;
  std::size_t width;  // CPUs for each rank
  bool version4;
};

Policy settle_policy(const Binding& binding, Dialect dialect, int world_size) {
  const Level cpu = cpu_level(binding);
  const bool version4 = dialect == Dialect::openmpi4;
  const Level by_size = world_size <= 2 ? cpu : Level::numa;
  const auto& mapping = binding.ranks_per_part ? binding.ranks_per_part : binding.map_by;

  Policy policy{cpu, cpu, cpu, static_cast<std::size_t>(binding.cpus_per_rank.value_or(1)),
                version4};
  if (mapping) {
    policy.map = mapping->level;
  } else if (binding.cpus_per_rank) {
    policy.map = Level::node;
  } else if (version4) {
    policy.map = by_size;
  } else if (binding.bind_to) {
    policy.map = binding.bind_to->level;
  }

  if (binding.bind_to) {
    policy.bind = binding.bind_to->level;
  } else if (!binding.cpus_per_rank) {
    const bool names_no_part = policy.map == Level::node || (version4 && binding.ranks_per_part);
    policy.bind = names_no_part ? by_size : policy.map;
  }
  return policy;
}

// A core or a hardware thread, and the number of ranks that have taken it.
struct Cpu {
  Topology::Thread first;
  int load = 0;
};

using Cpus = std::span<Cpu>;
using Claim = std::vector<const Cpu*>;

std::vector<Cpus> group_cpus(Cpus cpus, Level level) {
  std::vector<Cpus> groups;
  for (auto start = cpus.begin(), end = start; start != cpus.end(); start = end) {
    end = std::find_if(start, cpus.end(), [&](const Cpu& cpu) {
      return cpu.first.part(level) != start->first.part(level);
    });
    groups.emplace_back(start, end);
  }
  return groups;
}

int least_load(Cpus cpus) { return std::ranges::min_element(cpus, {}, &Cpu::load)->load; }

bool has_room(Cpus cpus, std::size_t width, int load) {
  const auto is_free = [&](const Cpu& cpu) { return cpu.load <= load; };
  return static_cast<std::size_t>(std::ranges::count_if(cpus, is_free)) >= width;
}

int total_load(Cpus cpus) {
  return std::accumulate(cpus.begin(), cpus.end(), 0,
                         [](int sum, const Cpu& cpu) { return sum + cpu.load; });
}

// Where in its part a rank goes. Version 4 deals ranks out over the things that they are bound to;
// version 5 fills them in order, but does not split a rank over packages.
Cpus narrow(Cpus part, const Policy& policy) {
  const int load = least_load(part);
  std::optional<Cpus> best;
  for (const Cpus group : group_cpus(part, policy.version4 ? policy.bind : Level::package)) {
    if (!has_room(group, policy.width, load)) continue;
    if (!best || (policy.version4 && total_load(group) < total_load(*best))) best = group;
  }
  return best.value_or(part);
}

Claim claim_cpus(Cpus part, const Policy& policy) {
  const Cpus cpus = narrow(part, policy);
  Claim claim;
  for (int load = least_load(cpus); claim.size() < policy.width; ++load) {
    for (Cpu& cpu : cpus) {
      if (claim.size() == policy.width) break;
      if (cpu.load > load || contains(claim, &cpu)) continue;
      ++cpu.load;
      claim.push_back(&cpu);
    }
  }
  return claim;
}

// Round robin. A full part is passed over, and a rank that fits in none spans them.
std::vector<Claim> map_in_turn(Cpus node, const Policy& policy, int ranks) {
  const std::vector<Cpus> parts = group_cpus(node, policy.map);
  std::vector<Claim> claims;
  for (std::size_t turn = 0; std::ssize(claims) < ranks;) {
    const int load = least_load(node);
    std::optional<Cpus> chosen;
    for (std::size_t tries = 0; !chosen && tries < parts.size(); ++tries) {
      const Cpus part = parts[turn++ % parts.size()];
      if (has_room(part, policy.width, load)) chosen = part;
    }
    claims.push_back(claim_cpus(chosen.value_or(node), policy));
  }
  return claims;
}

std::vector<Claim> map_per_part(Cpus node, const Policy& policy, int ranks, int ranks_each) {
  const std::vector<Cpus> parts = group_cpus(node, policy.map);
  if ((ranks - 1) / ranks_each >= std::ssize(parts)) {
    throw Error(
        fmt::format("cannot place {} at {} for each of the {} that the launch has on this node",
                    counted(ranks, "rank"), ranks_each, counted_parts(parts.size(), policy.map)),
        "ask Slurm for whole nodes (--exclusive), or change ppr");
  }
  std::vector<Claim> claims;
  for (int rank = 0; rank < ranks; ++rank) {
    const Cpus part = parts[rank / ranks_each];
    if (part.size() < policy.width) {
      throw Error(fmt::format("cannot give a rank {} out of {} of {}",
                              counted_parts(policy.width, policy.cpu), counted_parts(1, policy.map),
                              counted_parts(part.size(), policy.cpu)),
                  "lower PE, or give ppr a larger part");
    }
    claims.push_back(claim_cpus(part, policy));
  }
  return claims;
}

void number_claims(std::vector<Claim>& claims, const Binding& binding, const Policy& policy) {
  const bool fill = binding.rank_by_fill || (!binding.rank_by && !policy.version4);
  if (!fill && !binding.rank_by) return;
  const Level level = binding.rank_by.value_or(policy.map);
  std::map<int, int> seen;
  std::multimap<std::pair<int, int>, Claim> ordered;
  for (Claim& claim : claims) {
    const int part = claim[0]->first.part(level);
    ordered.emplace(std::pair(fill ? 0 : seen[part]++, part), std::move(claim));
  }
  claims.clear();
  for (auto& entry : ordered) claims.push_back(std::move(entry.second));
}

}  // namespace

std::vector<CpuSet> bind_as_openmpi(const Threads& threads, const Binding& binding, Dialect dialect,
                                    int ranks, int world_size) {
  Policy policy = settle_policy(binding, dialect, world_size);
  // Slurm may have counted PE in hardware threads. That beats sharing several cores each.
  const std::size_t wanted = ranks * policy.width;
  if (binding.overload_allowed && policy.width > 1 && wanted <= threads.size() &&
      wanted > parts_of(threads, policy.cpu).size()) {
    policy.cpu = Level::hwthread;
  }
  parts_of(threads, policy.map);  // throws if the node has none
  std::map<int, Threads> targets;
  for (const Threads& part : parts_of(threads, policy.bind))
    targets[part[0].part(policy.bind)] = part;
  std::vector<Cpu> node;
  for (const Threads& cpu : parts_of(threads, policy.cpu)) node.push_back({cpu[0]});

  std::vector<Claim> claims;
  if (policy.width <= node.size()) {
    claims = binding.ranks_per_part
                 ? map_per_part(node, policy, ranks, binding.ranks_per_part->count)
                 : map_in_turn(node, policy, ranks);
  }
  const bool shared = std::ranges::any_of(node, [](auto& cpu) { return cpu.load > 1; });
  if (claims.empty() || (shared && !binding.overload_allowed)) {
    // A binding that only followed from the mapping gives way.
    if (!binding.bind_to && !binding.cpus_per_rank) return std::vector<CpuSet>(ranks);
    throw Error(fmt::format("cannot bind {} with {} each: the launch has {} on this node{}",
                            counted(ranks, "rank"), counted_parts(policy.width, policy.cpu),
                            counted_parts(node.size(), policy.cpu),
                            wanted <= node.size() ? ", but not where ppr puts them" : ""),
                "ask for more CPUs, or use --use-hwthread-cpus, --bind-to core:overload-allowed "
                "or --bind-to none");
  }

  number_claims(claims, binding, policy);
  std::vector<CpuSet> bound;
  for (const Claim& claim : claims) {
    Threads own;
    for (const Cpu* cpu : claim) append(own, targets.at(cpu->first.part(policy.bind)));
    bound.push_back(cpus_of(own));
  }
  return bound;
}

}  // namespace instep::binding
