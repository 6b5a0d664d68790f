// How each shape of launch brings a rank about, and connects it to its wire-up.
#pragma once

#include <deque>
#include <memory>

#include "agent/leftovers.h"
#include "agent/ranks.h"
#include "model/wireup.h"

namespace instep::agent {

class Starter final : private WireupHost {
 public:
  Starter(os::EventLoop& loop, const Assignment& assignment, Agent& agent, ExecBuilder& builder,
          Ranks& ranks, Leftovers& leftovers, Send send);

  // The native route: serves PMI or PMIx, and starts every rank. Throws Error.
  void start_world();

  // The other routes: starts the rank that a helper has come for. Throws Error.
  void admit(HelperLink& helper, channel::from_helper::Arrival arrival);

  // The names of the PMI stores that the node's ranks have used.
  const std::set<std::string>& stores() const { return stores_; }

 private:
  void initialized(RankId rank) override { agent_.initialized(rank); }
  void finalized(RankId rank) override { agent_.finalized(rank); }
  void aborted(RankId rank, int status) override { agent_.aborted(rank, status); }
  void misbehaved(RankId rank, const Error& error) override;
  void show_help(const HelpMessage& help) override;
  int spawn(RankId parent, std::vector<Program> programs) override;

  std::unique_ptr<Wireup> relay(RankId id, const Environment& given,
                                std::vector<os::Descriptor> pmi);
  void name_launcher(Environment& environment, bool takes_help);
  void start_ranks(const World& world, std::vector<channel::ExecSpec> execs);
  int start_spawned(std::vector<Program> programs);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  Agent& agent_;
  ExecBuilder& builder_;
  Ranks& ranks_;
  Leftovers& leftovers_;
  Send send_;
  std::unique_ptr<Wireup> service_;
  std::deque<World> worlds_;
  std::optional<std::string> mapping_;
  std::set<std::string> stores_;
  int started_ = 0;
  unsigned spawns_ = 0;
  bool gathers_help_ = true;
};

}  // namespace instep::agent
