// Keeps count of the agents and their running ranks.
#include "mpirun/run/agent_roster.h"

#include <algorithm>
#include <utility>

#include "slurm/hostlist.h"

namespace instep::run {

AgentRoster::AgentRoster(const std::vector<PlannedNode>& nodes) {
  for (const PlannedNode& node : nodes) {
    entries_.push_back({node.name, node.ranks > 0 ? State::awaited : State::unused});
    ++counts_[static_cast<int>(entries_.back().state)];
  }
}

void AgentRoster::move(int agent, State state) {
  --counts_[static_cast<int>(std::exchange(entries_[agent].state, state))];
  ++counts_[static_cast<int>(state)];
}

std::vector<RankId> AgentRoster::close(int agent) {
  move(agent, State::closed);
  running_ranks_ -= static_cast<int>(entries_[agent].running.size());
  return std::exchange(entries_[agent].running, {});
}

void AgentRoster::rank_started(int agent, RankId rank) {
  entries_[agent].running.push_back(rank);
  ++running_ranks_;
}

void AgentRoster::rank_ended(int agent, RankId rank) {
  running_ranks_ -= static_cast<int>(std::erase(entries_[agent].running, rank));
}

bool AgentRoster::is_awaited(std::string_view node) const {
  const auto entry = std::ranges::find(entries_, node, &Entry::node);
  return entry != entries_.end() && entry->state == State::awaited;
}

std::string AgentRoster::nodes_that_are(std::initializer_list<State> states) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (std::ranges::count(states, entry.state) > 0) names.push_back(entry.node);
  }
  return slurm::compress_hostlist(names);
}

}  // namespace instep::run
