#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/wireup.h"
#include "pmi/protocol/spawn.h"
#include "pmi/protocol/wire.h"

namespace instep::pmi {

// The most that all ranks together may have the server remember. MPI needs about 1 kB a rank.
constexpr std::size_t stored_bytes = std::size_t{256} << 20;

// The PMI-1 and PMI-2 server for the worlds of one node. It owns no socket.
class Server {
 public:
  using Send = std::function<void(RankId, const Message&)>;

  // `name` is unique to the launch: libraries derive the names of shared memory from it.
  Server(WireupHost& host, std::string name, Send send, std::size_t capacity = stored_bytes);

  void add_world(const World& world);
  Environment variables(RankId rank) const;
  // Throws Error, worded to follow the rank's name, if the request breaks the protocol.
  void handle(RankId rank, const Message& request);
  // The rank has ended. A world is forgotten with its last rank.
  void leave(RankId rank);

 private:
  using Store = std::unordered_map<std::string, std::string>;
  using Waiters = std::multimap<int, Message>;  // requests not yet answered, by rank

  struct WorldState {
    World world;
    std::string parent_name;  // empty: not spawned
    int living = 0;
    Store values;
    Store node_attributes;
    std::map<std::string, Waiters> barriers;           // by group
    std::map<std::string, Waiters> attribute_waiters;  // by key
    std::map<int, SpawnRequest> partial_spawns;        // by rank
    std::map<int, std::size_t> partial_spawn_bytes;
    std::size_t bytes = 0;
  };

  // None if the reply comes later, or never.
  std::optional<Message> answer(RankId rank, const Message& request);
  Message full_init(RankId rank, const Message& request) const;
  Message get(RankId rank, const Message& request) const;
  Message publish(const Message& request);
  Message unpublish(const Message& request);
  Message lookup_port(const Message& request) const;
  void enter_barrier(RankId rank, const Message& request);
  void put_node_attribute(RankId rank, const Message& request);
  std::optional<Message> node_attribute(RankId rank, const Message& request);
  std::optional<Message> spawn(RankId rank, const Message& request);

  std::string name_of(int world) const;
  void put(std::size_t& account, Store& store, std::string_view key, std::string_view value);
  void charge(std::size_t& account, std::size_t bytes);
  void refund(std::size_t& account, std::size_t bytes);

  WireupHost& host_;
  std::string name_;
  Send send_;
  std::size_t capacity_;
  std::size_t used_ = 0;
  std::map<int, WorldState> worlds_;
  Store ports_;  // MPI_Publish_name's, which all worlds share
  std::size_t port_bytes_ = 0;
};

}  // namespace instep::pmi
