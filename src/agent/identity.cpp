// Reads a rank from Slurm's variables, or from those of a library's launcher.
#include "agent/identity.h"

#include "model/text.h"
#include "pmi/protocol/spawn.h"

namespace instep::agent {
namespace {

std::optional<int> number_in(const Environment& environment, std::string_view name) {
  const auto number = to_integer(lookup(environment, name).value_or(""));
  return number && *number >= 0 && *number < limits::ranks
             ? std::optional(static_cast<int>(*number))
             : std::nullopt;
}

// Open MPI counts its worlds from 1: "prterun-host-4711@2", or in version 4 the low half of a
// number.
int world_of_namespace(std::string_view name) {
  constexpr long long low_half = 0xffff;
  const long long number = to_integer(name.substr(name.rfind('@') + 1)).value_or(1);
  return static_cast<int>(number & low_half) - 1;
}

}  // namespace

RankId identify_task(const Assignment& assignment, const Environment& task) {
  const Layout& layout = assignment.spec.layout;
  const auto rank = number_in(task, "SLURM_PROCID");
  if (!rank || *rank >= layout.size()) {
    throw Error("SLURM_PROCID does not name one of the launch's " + counted(layout.size(), "rank"),
                "an srun argument of the site's or yours may have changed the number of tasks");
  }
  if (layout.node_of(*rank) != assignment.node.index) {
    throw Error(
        "Slurm put rank " + std::to_string(*rank) + " on " + assignment.node.name +
            ", which is not where the plan has it",
        "an srun argument of the site's or yours may have changed the distribution; see --dry-run");
  }
  return {0, *rank};
}

bool is_spawned_stand_in(const Environment& environment) {
  return lookup(environment, "PMI_SPAWNED") == "1" ||
         world_of_namespace(lookup(environment, "PMIX_NAMESPACE").value_or("")) > 0;
}

std::optional<int> rank_of_stand_in(const Environment& environment) {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "PMI_ID"}) {
    if (const auto rank = number_in(environment, name)) return rank;
  }
  return std::nullopt;
}

Identity identify_stand_in(const LaunchSpec& spec, const channel::from_helper::Arrival& arrival) {
  Identity identity;
  if (spec.protocol == Protocol::pmix) {
    identity.id.world =
        world_of_namespace(lookup(arrival.environment, "PMIX_NAMESPACE").value_or(""));
    if (identity.id.world > 0 && !arrival.arguments.empty())
      identity.spawned = {1, arrival.arguments};
  } else if (auto spawned = pmi::read_stand_in(arrival.arguments)) {
    identity.id.world = spawned->first;
    identity.spawned = std::move(spawned->second);
  }
  const auto rank = rank_of_stand_in(arrival.environment);
  if (!rank || (!identity.spawned && (identity.id.world != 0 || *rank >= spec.layout.size()))) {
    throw Error("the library's launcher started a process that is none of the launch's " +
                    counted(spec.layout.size(), "rank"),
                "one of its options or settings may have changed the number; see --explain");
  }
  identity.id.rank = *rank;
  if (identity.spawned) {
    identity.spawned->directory = arrival.directory;
    identity.spawned = pmi::inherit_from(spec.programs.front(), std::move(*identity.spawned));
  }
  return identity;
}

}  // namespace instep::agent
