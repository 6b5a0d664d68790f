// Which rank a helper is there for, by the variables of whoever started it.
#pragma once

#include <optional>

#include "agent/assignment.h"
#include "channel/helper_messages.h"

namespace instep::agent {

struct Identity {
  RankId id;
  std::optional<Program> spawned;  // none: the launch's own, by its rank
};

// Throws Error if Slurm put the task elsewhere than planned.
RankId identify_task(const Assignment& assignment, const Environment& task);

// Throws Error if the library's launcher gave it no rank.
Identity identify_stand_in(const LaunchSpec& spec, const channel::from_helper::Arrival& arrival);

bool is_spawned_stand_in(const Environment& environment);

// The rank that either kind of launcher gave a stand-in, in whatever world.
std::optional<int> rank_of_stand_in(const Environment& environment);

}  // namespace instep::agent
