#include "binding/binding.h"

#include "binding/parts.h"
#include "model/error.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {
namespace {

const Threads& numbered_part(const std::vector<Threads>& parts, int number, Level level,
                             const std::string& asker, std::string_view owner) {
  if (number >= 0 && number < std::ssize(parts)) return parts[number];
  throw Error(fmt::format("{} names number {}, but {} has {}", asker, number, owner,
                          counted_parts(parts.size(), level)),
              "count from 0, in the logical order that lstopo shows");
}

[[noreturn]] void refuse_foreign_cpus(int rank, const CpuSet& wanted, const CpuSet& allowed) {
  throw Error(fmt::format("cannot bind rank {} to CPUs {}: the launch has only {} on this node",
                          rank, format_ranges(wanted), format_ranges(allowed)),
              "name CPUs that the job has, or ask Slurm for whole nodes (--exclusive)");
}

CpuSet bind_by_rank_file(const Topology& topology, const CpuSet& allowed, const Binding& binding,
                         int rank) {
  const auto choices = binding.cores_by_rank.find(rank);
  if (choices == binding.cores_by_rank.end()) return {};
  const Level level = cpu_level(binding);
  const std::string asker = fmt::format("the rank file's slot for rank {}", rank);
  Threads own;
  for (const CoreChoice& choice : choices->second) {
    const Threads scope = choice.package
                              ? numbered_part(parts_of(topology.threads, Level::package),
                                              *choice.package, Level::package, asker, "the node")
                              : topology.threads;
    const auto take = [&](const Threads& wanted) {
      const Threads usable = threads_among(wanted, allowed);
      if (usable.empty()) refuse_foreign_cpus(rank, cpus_of(wanted), allowed);
      append(own, usable);
    };
    if (choice.cores.empty()) take(scope);
    const std::vector<Threads> cores = parts_of(scope, level);
    for (const int core : choice.cores) {
      take(numbered_part(cores, core, level, asker, choice.package ? "that package" : "the node"));
    }
  }
  return cpus_of(own);
}

std::vector<CpuSet> bind_by_numbers(const Topology& topology, const CpuSet& allowed,
                                    const Binding& binding, const std::vector<int>& ranks) {
  std::vector<CpuSet> bound;
  for (const int rank : ranks) {
    if (binding.cpus_by_local_rank.empty()) {
      bound.push_back(bind_by_rank_file(topology, allowed, binding, rank));
      continue;
    }
    CpuSet cpus = binding.cpus_by_local_rank[bound.size() % binding.cpus_by_local_rank.size()];
    sort_unique(cpus);
    if (!std::includes(allowed.begin(), allowed.end(), cpus.begin(), cpus.end())) {
      refuse_foreign_cpus(rank, cpus, allowed);
    }
    bound.push_back(std::move(cpus));
  }
  return bound;
}

// The CPUs of --cpu-set, in its order.
Threads listed_threads(const Threads& threads, const Binding& binding) {
  const Level level = cpu_level(binding);
  const std::vector<Threads> cpus = parts_of(threads, level);
  Threads listed;
  for (const int number : binding.cpu_list) {
    append(listed, numbered_part(cpus, number, level, "the CPU list", "the launch on this node"));
  }
  return listed;
}

std::vector<CpuSet> bind_in_list_order(const Threads& listed, const Binding& binding, int ranks) {
  const Level level = cpu_level(binding);
  const int width = binding.cpus_per_rank.value_or(1);
  if (1LL * ranks * width > std::ssize(binding.cpu_list) && !binding.overload_allowed) {
    throw Error(fmt::format("cannot bind {} with {} each to a list of {}", counted(ranks, "rank"),
                            counted_parts(width, level), binding.cpu_list.size()),
                "list more CPUs, or start fewer ranks on each node");
  }
  return bind_as_hydra(listed, {level, width}, {level, width}, ranks);
}

// Each launcher's own options keep their meaning under the other's dialect.
bool follows_hydra(const Binding& binding, Dialect dialect) {
  if (binding.ranks_per_part || binding.cpus_per_rank || binding.rank_by || binding.rank_by_fill) {
    return false;
  }
  const auto has_count = [](const std::optional<Parts>& parts) {
    return parts && parts->count > 1;
  };
  return !is_open_mpi(dialect) || has_count(binding.bind_to) || has_count(binding.map_by);
}

std::vector<CpuSet> bind_or_throw(const Topology& topology, const CpuSet& allowed,
                                  const Binding& binding, Dialect dialect,
                                  const std::vector<int>& ranks, int world_size) {
  if (!binding.cores_by_rank.empty() || !binding.cpus_by_local_rank.empty()) {
    return bind_by_numbers(topology, allowed, binding, ranks);
  }
  const int count = static_cast<int>(ranks.size());
  Threads threads = threads_among(topology.threads, allowed);
  if (threads.empty()) {
    throw Error("the launch's CPUs (" + format_ranges(allowed) + ") are not in the node's topology",
                "unset HWLOC_XMLFILE and HWLOC_SYNTHETIC, or use --bind-to none");
  }
  CpuSet otherwise;  // a list confines even the ranks that are not bound within it
  if (!binding.cpu_list.empty()) {
    const Threads listed = listed_threads(threads, binding);
    if (binding.cpu_list_ordered) return bind_in_list_order(listed, binding, count);
    otherwise = cpus_of(listed);
    threads = threads_among(threads, otherwise);
  }

  std::vector<CpuSet> bound(count);
  const bool hydra = follows_hydra(binding, dialect);
  const bool places =
      binding.bind_to || binding.map_by || binding.ranks_per_part || binding.cpus_per_rank;
  if (!binding.unbound && hydra && binding.bind_to) {
    bound =
        bind_as_hydra(threads, *binding.bind_to, binding.map_by.value_or(*binding.bind_to), count);
  } else if (!binding.unbound && !hydra && places) {
    bound =
        bind_as_openmpi(threads, binding, dialect, count, std::max(world_size, ranks.back() + 1));
  }
  std::ranges::replace(bound, CpuSet(), otherwise);
  return bound;
}

}  // namespace

int count_parts(const Topology& topology, Level level) {
  int count = 0;
  for (const auto& thread : topology.threads) count = std::max(count, thread.part(level) + 1);
  return count;
}

Binding default_binding(Dialect dialect, int ranks, bool oversubscribed) {
  Binding binding;
  if (!is_open_mpi(dialect)) return binding;
  binding.if_supported = true;
  binding.unbound = oversubscribed;
  if (oversubscribed) return binding;
  // Version 5's manual promises what version 4 does, but it gives any number of ranks a CPU each.
  if (ranks <= 2 || dialect == Dialect::openmpi5) {
    binding.cpus_per_rank = 1;  // a core, or a hardware thread where those count as CPUs
  } else {
    binding.bind_to = binding.map_by = Parts{Level::numa};
  }
  return binding;
}

std::vector<CpuSet> bind_ranks(const Topology& topology, const CpuSet& allowed,
                               const Binding& binding, Dialect dialect,
                               const std::vector<int>& ranks, int world_size) {
  if (ranks.empty()) return {};
  try {
    return bind_or_throw(topology, allowed, binding, dialect, ranks, world_size);
  } catch (const Error&) {
    if (!binding.if_supported) throw;
    return std::vector<CpuSet>(ranks.size());
  }
}

}  // namespace instep::binding
