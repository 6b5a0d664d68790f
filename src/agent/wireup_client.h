// The host of the node's wire-up services. It tells the Agent what ranks do, and carries the
// services' requests to mpirun's coordinator.
#pragma once

#include "agent/agent.h"
#include "model/wireup_service.h"

namespace instep::agent {

class WireupClient final : public WireupHost {
 public:
  WireupClient(const Assignment& assignment, Agent& agent, Send send)
      : assignment_(assignment), agent_(agent), send_(std::move(send)) {}

  void initialized(RankId rank) override { agent_.initialized(rank); }
  void finalized(RankId rank) override { agent_.finalized(rank); }
  void aborted(RankId rank, int status) override { agent_.aborted(rank, status); }
  void misbehaved(RankId rank, const Error& error) override;
  void show_help(const HelpMessage& help) override;
  void ask(wireup::Message request, OnReply on_reply) override;

  void hear(const wireup::Reply& reply);

  // Adds what tells Open MPI who started it. `takes_help`: its PMIx server is ours.
  void name_launcher(Environment& environment, bool takes_help);

 private:
  std::string ticket_for(const wireup::Enter& request);

  const Assignment& assignment_;
  Agent& agent_;
  Send send_;
  std::map<std::string, OnReply> waiting_;  // by ticket
  std::map<std::string, long long> rounds_;  // by collective
  long long last_ticket_ = 0;
  bool gathers_help_ = true;
};

}  // namespace instep::agent
