// The PMI-1 and PMI-2 server for the ranks of one node. It owns no socket.
#pragma once

#include <set>
#include <unordered_map>

#include "wireup/coordinator/service.h"
#include "wireup/pmi/spawn.h"

namespace instep::pmi {

// The most that a node's ranks together may have the server remember. MPI needs about 1 kB a rank.
constexpr std::size_t stored_bytes = std::size_t{256} << 20;

struct ServerSettings {
  std::string name;  // unique to the launch: libraries derive the names of shared memory from it
  int universe_size = 0;           // 0: not set
  bool needs_whole_map = false;    // see FamilyTraits
  bool survives_failures = false;  // a barrier then fails if one of its ranks has ended
  std::size_t capacity = stored_bytes;
  // The file that holds the node's topology, for MPICH. It may be written only when asked for.
  std::function<std::optional<std::string>()> topology_file;
};

class Server {
 public:
  using Send = std::function<void(RankId, const Message&)>;

  Server(WireupHost& host, ServerSettings settings, Send send)
      : host_(host), settings_(std::move(settings)), send_(std::move(send)) {}

  void add_world(const LocalWorld& local);
  Environment variables(RankId rank) const;
  // Throws Error, worded to follow the rank's name, if the request breaks the protocol.
  void handle(RankId rank, const Message& request);
  // The rank has ended. A world is forgotten with its last rank here.
  void leave(RankId rank);

 private:
  using Store = std::unordered_map<std::string, std::string>;
  using Waiters = std::multimap<int, Message>;  // requests not yet answered, by rank

  struct WorldState {
    World world;
    std::vector<int> ranks;  // on this node
    std::set<int> ended;
    bool has_map = false;
    Store values;
    std::string unshared;  // what was put since the world's last barrier, as it goes to other nodes
    Store node_attributes;
    std::map<std::string, Waiters> barriers;           // by group
    std::map<std::string, Waiters> attribute_waiters;  // by key
    std::map<int, SpawnRequest> partial_spawns;        // by rank
    std::map<int, std::size_t> partial_spawn_bytes;
    std::size_t bytes = 0;
  };

  // None if the reply comes later, or never.
  std::optional<Message> answer(RankId rank, const Message& request);
  Message full_init(const WorldState& state, RankId rank, const Message& request) const;
  Message get(RankId rank, const Message& request) const;
  void ask_about_name(RankId rank, const Message& request);
  void enter_barrier(WorldState& state, RankId rank, const Message& request);
  void pass_barrier_on(WorldState& state, const std::string& group);
  void put_node_attribute(WorldState& state, RankId rank, const Message& request);
  std::optional<Message> node_attribute(WorldState& state, RankId rank, const Message& request);
  void spawn(WorldState& state, RankId rank, const Message& request);

  std::string name_of(int world) const;
  void put(std::size_t& account, Store& store, std::string_view key, std::string_view value);
  void charge(std::size_t& account, std::size_t bytes);
  void refund(std::size_t& account, std::size_t bytes);

  WireupHost& host_;
  ServerSettings settings_;
  Send send_;
  std::size_t used_ = 0;
  std::map<int, WorldState> worlds_;
};

}  // namespace instep::pmi
