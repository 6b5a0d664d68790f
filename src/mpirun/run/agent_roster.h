// Which of a launch's agents have called or left, and which of their ranks are running. An agent is
// known by the position of its node in the plan.
#pragma once

#include "mpirun/plan/plan.h"
#include "slurm/hostlist.h"

namespace instep::run {

// A process that starts agents.
struct Starter {
  AgentStart how = AgentStart::as_task;
  std::vector<int> agents;
  bool is_for_spawn = false;
};

class AgentRoster {
 public:
  enum class State { unused, awaited, open, closed };

  explicit AgentRoster(const std::vector<PlannedNode>& nodes) {
    for (const PlannedNode& node : nodes) {
      entries_.push_back({node.name, node.ranks > 0 ? State::awaited : State::unused});
      ++counts_[static_cast<int>(entries_.back().state)];
    }
  }

  void move(int agent, State state) {
    --counts_[static_cast<int>(std::exchange(entries_[agent].state, state))];
    ++counts_[static_cast<int>(state)];
  }

  // Returns the ranks whose end was not heard.
  std::vector<RankId> close(int agent) {
    move(agent, State::closed);
    running_ranks_ -= static_cast<int>(entries_[agent].running.size());
    return std::exchange(entries_[agent].running, {});
  }

  void rank_started(int agent, RankId rank) {
    entries_[agent].running.push_back(rank);
    ++running_ranks_;
  }

  void rank_ended(int agent, RankId rank) {
    running_ranks_ -= static_cast<int>(std::erase(entries_[agent].running, rank));
  }

  State state_of(int agent) const { return entries_[agent].state; }

  bool is_awaited(std::string_view node) const {
    const auto entry = std::ranges::find(entries_, node, &Entry::node);
    return entry != entries_.end() && entry->state == State::awaited;
  }

  int count(State state) const { return counts_[static_cast<int>(state)]; }
  bool any_has_joined() const { return count(State::open) + count(State::closed) > 0; }
  bool all_have_left() const { return count(State::open) + count(State::awaited) == 0; }
  int running_ranks() const { return running_ranks_; }

  // As a host list.
  std::string nodes_that_are(State state) const {
    std::vector<std::string> names;
    for (const Entry& entry : entries_) {
      if (entry.state == state) names.push_back(entry.node);
    }
    return slurm::compress_hostlist(names);
  }

 private:
  struct Entry {
    std::string node;
    State state = State::unused;
    std::vector<RankId> running;
  };

  std::vector<Entry> entries_;
  int counts_[4] = {};
  int running_ranks_ = 0;
};

}  // namespace instep::run
