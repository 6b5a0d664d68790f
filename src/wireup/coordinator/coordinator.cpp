#include "wireup/coordinator/coordinator.h"

#include "model/error.h"

namespace instep::wireup {
namespace {

// A spawned program takes from its parent's whatever it does not say itself.
Program inherit_from(const Program& parent, Program spawned) {
  if (!spawned.directory.starts_with('/')) {
    spawned.directory =
        parent.directory + (spawned.directory.empty() ? "" : "/" + spawned.directory);
  }
  spawned.variables.insert(spawned.variables.begin(), parent.variables.begin(),
                           parent.variables.end());
  append(spawned.search_path, parent.search_path);
  spawned.inheritance = parent.inheritance;
  spawned.umask = parent.umask;
  return spawned;
}

}  // namespace

Coordinator::Coordinator(Actions actions, World first, const std::vector<int>& slots)
    : actions_(std::move(actions)), running_(first.layout.size()) {
  std::vector<int> counts = first.layout.counts();
  counts.resize(slots.size());
  for (std::size_t node = 0; node < slots.size(); ++node)
    nodes_.push_back(
        {counts[node] > 0 ? State::awaited : State::unused, {slots[node], counts[node]}});
  worlds_.push_back(std::move(first));
}

// Agents and ranks.

void Coordinator::agent_joined(int agent) {
  nodes_[agent].state = State::joined;
  for (Message& message : std::exchange(nodes_[agent].unsent, {})) send(agent, std::move(message));
}

void Coordinator::agent_lost(int agent) {
  Node& node = nodes_[agent];
  // A later spawn may try again where no agent ever ran.
  const bool was_for_spawn =
      node.state == State::awaited && worlds_[0].layout.ranks_on(agent).empty();
  node.state = was_for_spawn ? State::unused : State::lost;
  node.unsent.clear();
  std::erase_if(fetches_, [&](const auto& fetch) {
    if (fetch.second.owner == agent) answer(fetch.second.asker, {.ok = false});
    return fetch.second.owner == agent;
  });
  for (auto next = spawns_.begin(); next != spawns_.end();)
    hear_of_spawn(std::string(next++->first), agent, "the agent of one of its nodes is not there");
}

void Coordinator::rank_ended(int agent, RankId rank, bool goes_on) {
  --nodes_[agent].room.ranks;
  --running_;
  if (goes_on) {
    dead_.insert(rank);
    give_up_on_the_dead(agent);
  }
  close_if_over();
}

void Coordinator::close_if_over() {
  if (running_ == 0 && spawns_.empty() && !std::exchange(is_closed_, true)) send_to_all(Close{});
}

bool Coordinator::hear(int agent, Message message) {
  if (const auto* spawn = std::get_if<Spawn>(&message); spawn && !is_rank(spawn->parent))
    return false;
  return std::visit(
      [&](auto& each) {
        if constexpr (requires { this->handle(agent, each); }) {
          this->handle(agent, each);
          return true;
        }
        return false;
      },
      message);
}

void Coordinator::send(int agent, Message message) {
  if (nodes_[agent].state == State::joined) return actions_.send({agent}, std::move(message));
  if (nodes_[agent].state == State::awaited) nodes_[agent].unsent.push_back(std::move(message));
}

void Coordinator::send_to_all(const Message& message) {
  std::vector<int> joined;
  for (int agent = 0; agent < std::ssize(nodes_); ++agent)
    nodes_[agent].state == State::joined ? joined.push_back(agent) : send(agent, message);
  actions_.send(joined, message);
}

void Coordinator::answer(const Asker& asker, Reply reply) {
  reply.ticket = asker.ticket;
  send(asker.agent, std::move(reply));
}

bool Coordinator::exists(RankId rank) const {
  return rank.world >= 0 && rank.world < std::ssize(worlds_) && rank.rank >= whole_world &&
         rank.rank < worlds_[rank.world].layout.size();
}

// Collectives.

std::vector<int> Coordinator::agents_with(const std::vector<RankId>& members) const {
  std::set<int> agents;
  for (const RankId& member : members) {
    const Layout& layout = worlds_[member.world].layout;
    if (member.rank != whole_world) {
      agents.insert(layout.node_of(member.rank));
      continue;
    }
    const std::vector<int> counts = layout.counts();
    for (int node = 0; node < std::ssize(counts); ++node) {
      if (counts[node] > 0) agents.insert(node);
    }
  }
  return {agents.begin(), agents.end()};
}

bool Coordinator::has_living_member(const Collective& collective, int agent) const {
  return std::ranges::any_of(collective.members, [&](const RankId& member) {
    const Layout& layout = worlds_[member.world].layout;
    if (member.rank != whole_world)
      return layout.node_of(member.rank) == agent && !dead_.contains(member);
    return std::ranges::any_of(layout.ranks_on(agent), [&](int rank) {
      return !dead_.contains({member.world, rank});
    });
  });
}

void Coordinator::handle(int agent, Enter& request) {
  const auto [entry, is_new] = collectives_.try_emplace(request.ticket);
  Collective& collective = entry->second;
  if (is_new) {
    if (!std::ranges::all_of(request.members, [&](RankId member) { return exists(member); })) {
      collectives_.erase(entry);
      return answer({agent, request.ticket}, {.ok = false});
    }
    collective.members = std::move(request.members);
    collective.agents = agents_with(collective.members);
    for (const int other : collective.agents) {
      if (other == agent || dead_.empty() || has_living_member(collective, other))
        collective.awaited.insert(other);
    }
    collective.ok = collective.awaited.size() == collective.agents.size();
    // The nodes' data is much of a size, so this spares the copies that growing would make.
    collective.data.reserve(request.data.size() * collective.agents.size() * 9 / 8);
  }
  if (collective.awaited.erase(agent) == 0) {
    // Its members have all died since they entered, so the collective has been failed without it.
    if (is_new) collectives_.erase(entry);
    return answer({agent, request.ticket}, {.ok = false});
  }
  collective.data += request.data;
  complete_collective(request.ticket);
}

void Coordinator::complete_collective(const std::string& ticket) {
  if (!collectives_.at(ticket).awaited.empty()) return;
  auto entry = collectives_.extract(ticket);
  Collective& collective = entry.mapped();
  std::erase_if(collective.agents, [&](int agent) { return nodes_[agent].state != State::joined; });
  actions_.send(collective.agents,
                Reply{entry.key(), collective.ok, ++last_number_, std::move(collective.data)});
}

void Coordinator::give_up_on_the_dead(int agent) {
  for (auto next = collectives_.begin(); next != collectives_.end();) {
    auto& [ticket, collective] = *next++;
    if (!collective.awaited.contains(agent) || has_living_member(collective, agent)) continue;
    collective.awaited.erase(agent);
    collective.ok = false;
    complete_collective(ticket);
  }
}

// Direct modex and names.

void Coordinator::handle(int agent, const Fetch& request) {
  const Asker asker{agent, request.ticket};
  if (!is_rank(request.rank)) return answer(asker, {.ok = false});
  const int owner = worlds_[request.rank.world].layout.node_of(request.rank.rank);
  if (nodes_[owner].state == State::lost) return answer(asker, {.ok = false});
  const std::string ticket = std::to_string(++last_ticket_);
  fetches_[ticket] = {asker, owner};
  send(owner, Fetch{ticket, request.rank});
}

void Coordinator::handle(int agent, Reply& reply) {
  if (const auto fetch = fetches_.extract(reply.ticket)) {
    answer(fetch.mapped().asker, std::move(reply));
  } else if (spawns_.contains(reply.ticket)) {
    hear_of_spawn(reply.ticket, agent, reply.ok ? "" : reply.data);
  }
}

void Coordinator::handle(int agent, const Publish& request) {
  answer({agent, request.ticket}, {.ok = names_.publish(request)});
}

void Coordinator::handle(int agent, const Unpublish& request) {
  answer({agent, request.ticket}, {.ok = names_.unpublish(request) || request.keys.empty()});
}

void Coordinator::handle(int agent, const Lookup& request) {
  const int waiting =
      names_.look_up(request, [this, asker = Asker{agent, request.ticket}](const auto& found) {
        answer(asker, {.ok = !found.empty(), .names = found});
      });
  if (waiting != 0 && request.timeout_seconds > 0)
    actions_.after(std::chrono::seconds(request.timeout_seconds),
                   [this, waiting] { names_.expire(waiting); });
}

// Spawning. Every agent learns of the new world before any of its ranks starts.

void Coordinator::handle(int agent, Spawn& request) {
  const Asker asker{agent, request.ticket};
  if (is_stopped_ || is_closed_) return answer(asker, {.ok = false});
  const std::vector<Program>& parents = worlds_[request.parent.world].programs;
  for (Program& program : request.programs)
    program = inherit_from(parents[program_of(parents, request.parent.rank)], std::move(program));
  try {
    Layout layout =
        place_spawned(request.programs, map_list(nodes_, &Node::room), actions_.find_node);
    begin_spawn(asker, {static_cast<int>(worlds_.size()), std::move(request.programs),
                        std::move(layout), false, request.parent, std::move(request.preset)});
  } catch (const Error& error) {
    refuse_spawn(asker, error.what());
  }
}

void Coordinator::begin_spawn(const Asker& asker, World world) {
  const std::vector<int> counts = world.layout.counts();
  std::vector<int> newcomers;
  for (int agent = 0; agent < std::ssize(counts); ++agent) {
    if (counts[agent] == 0) continue;
    if (nodes_[agent].state == State::lost) throw Error("one of its nodes has been lost");
    if (nodes_[agent].state == State::unused) newcomers.push_back(agent);
  }
  if (!newcomers.empty()) actions_.start_agents(newcomers);
  for (const int agent : newcomers) {
    nodes_[agent].state = State::awaited;
    for (const World& earlier : worlds_) {
      if (earlier.index > 0 && earlier.layout.size() > 0) send(agent, Prepare{"", earlier});
    }
  }
  for (int agent = 0; agent < std::ssize(counts); ++agent) {
    NodeRoom& room = nodes_[agent].room;
    room.ranks += counts[agent];
    world.oversubscribed |= counts[agent] > 0 && room.ranks > room.slots;
  }

  const std::string ticket = std::to_string(++last_ticket_);
  Spawning& spawning = spawns_[ticket] = {asker, world.index};
  for (int agent = 0; agent < std::ssize(nodes_); ++agent) {
    const State state = nodes_[agent].state;
    if (state == State::awaited || state == State::joined) spawning.awaited.insert(agent);
  }
  worlds_.push_back(std::move(world));
  send_to_all(Prepare{ticket, worlds_.back()});
}

void Coordinator::hear_of_spawn(const std::string& ticket, int agent, const std::string& failure) {
  Spawning& pending = spawns_.at(ticket);
  if (pending.awaited.erase(agent) == 0) return;
  if (pending.failure.empty()) pending.failure = failure;
  if (!pending.awaited.empty()) return;

  const Spawning spawning = std::move(spawns_.extract(ticket).mapped());
  Layout& layout = worlds_[spawning.world].layout;
  const bool starts = spawning.failure.empty() && !is_stopped_;
  send_to_all(Commit{spawning.world, starts});
  if (starts) {
    running_ += layout.size();
    return answer(spawning.asker, {.number = spawning.world});
  }
  const std::vector<int> counts = std::exchange(layout, {}).counts();
  for (std::size_t node = 0; node < counts.size(); ++node) nodes_[node].room.ranks -= counts[node];
  refuse_spawn(spawning.asker, spawning.failure);
  close_if_over();
}

// The program may have asked MPI to return errors, and go on.
void Coordinator::refuse_spawn(const Asker& asker, const std::string& reason) {
  if (!is_stopped_) actions_.warn("MPI_Comm_spawn failed: " + reason);
  answer(asker, {.ok = false});
}

}  // namespace instep::wireup
