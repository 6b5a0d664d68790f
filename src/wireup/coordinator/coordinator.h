// mpirun's part of the wire-up: all that crosses nodes. It is a state machine that owns no socket.
// An agent is known by the position of its node in the plan.
#pragma once

#include <chrono>
#include <deque>
#include <set>

#include "wireup/coordinator/name_service.h"
#include "wireup/coordinator/spawn_placement.h"

namespace instep::wireup {

class Coordinator {
 public:
  struct Actions {
    // To agents that have joined. All of them share one copy of the message.
    std::function<void(const std::vector<int>& agents, Message message)> send;
    // The time in which the job is suspended does not count.
    std::function<void(std::chrono::seconds, std::function<void()>)> after;
    // On nodes that have none. Each then joins, or is lost. Throws Error.
    std::function<void(const std::vector<int>& agents)> start_agents;
    std::function<void(const std::string&)> warn;
    FindNode find_node;
  };

  // The nodes with ranks of `first` have agents on their way. `slots` has an entry for every node.
  Coordinator(Actions actions, World first, const std::vector<int>& slots);

  void agent_joined(int agent);
  // Also one that never came.
  void agent_lost(int agent);
  // False if no agent could have sent that.
  bool hear(int agent, Message message);
  // If the launch `goes_on` without it, collectives no longer wait for the rank, and fail.
  // Otherwise they are left waiting, so that no rank fails for what another has done.
  void rank_ended(int agent, RankId rank, bool goes_on);
  // The launch is ending, so nothing more is spawned.
  void stop() { is_stopped_ = true; }

 private:
  enum class State { unused, awaited, joined, lost };
  struct Node {
    State state = State::unused;
    NodeRoom room;
    std::vector<Message> unsent;  // until its agent has joined
  };
  struct Collective {
    std::vector<RankId> members;
    std::vector<int> agents;
    std::set<int> awaited;
    std::string data;
    bool ok = true;
  };
  struct Asker {
    int agent = 0;
    std::string ticket;
  };
  struct Spawning {
    Asker asker;
    int world = 0;
    std::set<int> awaited;
    std::string failure;
  };
  struct Fetching {
    Asker asker;
    int owner = 0;
  };

  void handle(int agent, Enter& request);
  void handle(int agent, const Fetch& request);
  void handle(int agent, const Publish& request);
  void handle(int agent, const Unpublish& request);
  void handle(int agent, const Lookup& request);
  void handle(int agent, Spawn& request);
  void handle(int agent, Reply& reply);

  bool exists(RankId rank) const;
  bool is_rank(RankId rank) const { return exists(rank) && rank.rank != whole_world; }
  std::vector<int> agents_with(const std::vector<RankId>& members) const;
  bool has_living_member(const Collective& collective, int agent) const;
  void complete_collective(const std::string& ticket);
  void give_up_on_the_dead(int agent);
  void begin_spawn(const Asker& asker, World world);
  void hear_of_spawn(const std::string& ticket, int agent, const std::string& failure);
  void refuse_spawn(const Asker& asker, const std::string& reason);
  void send(int agent, Message message);
  void send_to_all(const Message& message);
  void answer(const Asker& asker, Reply reply);
  void close_if_over();

  Actions actions_;
  std::vector<Node> nodes_;
  std::deque<World> worlds_;  // a spawn that failed leaves one without ranks
  std::set<RankId> dead_;
  std::map<std::string, Collective> collectives_;  // all three by their tickets
  std::map<std::string, Spawning> spawns_;
  std::map<std::string, Fetching> fetches_;
  NameService names_;
  long long running_ = 0;
  long long last_ticket_ = 0;
  int last_number_ = 0;
  bool is_stopped_ = false;
  bool is_closed_ = false;
};

}  // namespace instep::wireup
