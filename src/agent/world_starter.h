// The native route: starts this node's ranks of each world, and serves them PMI and PMIx.
#pragma once

#include "agent/exec_builder.h"
#include "agent/leftovers.h"
#include "agent/ranks.h"
#include "agent/wireup_client.h"

namespace instep::agent {

class WorldStarter {
 public:
  WorldStarter(os::EventLoop& loop, const Assignment& assignment, WireupClient& client,
               ExecBuilder& builder, Ranks& ranks, Leftovers& leftovers)
      : loop_(loop),
        assignment_(assignment),
        client_(client),
        builder_(builder),
        ranks_(ranks),
        leftovers_(leftovers) {}

  // Finds the world's programs and tells the services of it, but starts no rank. Throws Error.
  void prepare(const World& world);
  // Throws Error.
  void start(int world);
  void drop(int world);

  void serve(RankId rank, const OnReply& reply);

 private:
  void start_services();
  std::optional<std::string> topology_file();
  void add_wire_up(Environment& environment);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  WireupClient& client_;
  ExecBuilder& builder_;
  Ranks& ranks_;
  Leftovers& leftovers_;
  std::vector<std::unique_ptr<Wireup>> services_;  // PMIx's last
  std::map<int, std::vector<Ranks::Start>> prepared_;
  std::optional<bool> has_topology_file_;
  int node_ranks_ = 0;
};

}  // namespace instep::agent
