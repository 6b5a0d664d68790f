// The two sides of a node's wire-up: the services that ranks talk to, and the agent that hosts
// them.
#pragma once

#include "model/error.h"
#include "model/topology.h"
#include "wireup/coordinator/messages.h"

namespace instep {

// A warning or a report that Open MPI leaves to its launcher, which shows one of each topic.
struct HelpMessage {
  std::string topic;  // "help-mpi-api.txt / mpi-abort"; empty: it is always shown
  std::string text;
};

using OnReply = std::function<void(const wireup::Reply&)>;

// Every call is made on the event loop's thread, and none throws.
class WireupHost {
 public:
  virtual ~WireupHost() = default;

  virtual void initialized(RankId rank) = 0;
  virtual void finalized(RankId rank) = 0;
  virtual void aborted(RankId rank, int status) = 0;
  // The rank broke the protocol or asked for what cannot be served, and the launch must end.
  // The error follows the rank's name in the message: "sent a PMI message of 70000 bytes".
  virtual void misbehaved(RankId rank, const Error& error) = 0;
  virtual void show_help(const HelpMessage& help) = 0;

  // Sends a request to the coordinator, and fills its ticket in. That of an Enter must already
  // have the collective's kind and name.
  virtual void ask(wireup::Message request, OnReply on_reply) = 0;
};

// This node's part in a world.
struct LocalWorld {
  const World& world;
  int node = 0;
  std::vector<int> ranks;   // ascending; there may be none
  int first_node_rank = 0;  // the number of ranks that earlier worlds have here
  std::vector<Locality> localities;
};

// Serves PMI or PMIx to the ranks on this node.
class Wireup {
 public:
  // What a rank needs to reach the service.
  struct Attachment {
    Environment variables;
    int descriptor = -1;  // if any: the caller owns it, and gives it to the rank as PMI_FD
  };

  virtual ~Wireup() = default;

  virtual void add_world(const LocalWorld& /*local*/) {}
  virtual Attachment attach(RankId rank) = 0;
  // The rank's process has ended. Whatever it said last is reported before this returns.
  virtual void detach(RankId rank) = 0;
  // Answers another node's Fetch. Only PMIx has those.
  virtual void serve(RankId /*rank*/, const OnReply& reply) { reply({.ok = false}); }
};

}  // namespace instep
