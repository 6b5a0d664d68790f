// The messages by which the agents and mpirun's coordinator wire ranks up across nodes. Their data
// is opaque to the coordinator.
#pragma once

#include <variant>

#include "model/world.h"

namespace instep::wireup {

// In place of a rank, among a collective's members.
constexpr int whole_world = -1;

struct PublishedName {
  std::string key;
  std::string value;
  RankId owner;
};

// The requests. Each is answered by one Reply that has its ticket.

// All the members on this node have entered a fence, a barrier, a connect or a group's making.
// Every node gives the same ticket, so that one reply serves them all. It has their data end to
// end, and a number that no other collective of the launch gets.
struct Enter {
  std::string ticket;
  std::vector<RankId> members;  // ascending
  std::string data;
};

// Direct modex: what one rank has committed. The coordinator passes it on to that rank's agent.
struct Fetch {
  std::string ticket;
  RankId rank;
};

struct Publish {
  std::string ticket;
  std::vector<PublishedName> names;
  bool read_once = false;
};

struct Unpublish {
  std::string ticket;
  RankId asker;
  std::vector<std::string> keys;  // empty: all of the asker's
};

struct Lookup {
  std::string ticket;
  std::vector<std::string> keys;
  bool waits = false;       // until all the keys are there
  int timeout_seconds = 0;  // 0: none
};

// The reply has the new world's number.
struct Spawn {
  std::string ticket;
  RankId parent;
  std::vector<Program> programs;
  Pairs preset;
};

// From the coordinator, to every agent: get ready for a spawned world, but start no rank yet. A
// reply that is not ok has the reason as its data.
struct Prepare {
  std::string ticket;
  World world;
};

struct Reply {
  std::string ticket;
  bool ok = true;
  int number = 0;
  std::string data;
  std::vector<PublishedName> names;
};

// These two have no reply.

// Every agent has answered Prepare.
struct Commit {
  int world = 0;
  bool starts = true;  // false: one of them could not, so it is dropped
};

// Every rank of every world has ended, so nothing more will be asked of the agent.
struct Close {};

using Message =
    std::variant<Enter, Fetch, Publish, Unpublish, Lookup, Spawn, Prepare, Reply, Commit, Close>;

}  // namespace instep::wireup
