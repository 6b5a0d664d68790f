// Works out how each rank starts: its program, variables, directory, limits and CPUs. Its streams
// and its wire-up are for the caller to add. Every call may throw Error.
#pragma once

#include <functional>
#include <map>

#include "agent/binder.h"
#include "channel/helper_messages.h"
#include "channel/messages.h"
#include "env/rank_environment.h"
#include "model/host_network.h"

namespace instep::agent {

using Send = std::function<void(const channel::Report&)>;

class ExecBuilder {
 public:
  ExecBuilder(const Assignment& assignment, Send send);

  // `given` has the variables of the rank's task or stand-in, or else the agent's.
  channel::ExecSpec for_launched(int rank, Environment given);
  // `world` has the programs that were spawned together. With no `position`, it has only the
  // rank's own, and the library's launcher has set the rank's variables.
  channel::ExecSpec for_spawned(const std::vector<Program>& world,
                                std::optional<env::RankPosition> position, Environment given);

  // Of the launched world's ranks that share a node with `rank`, which has been built.
  const std::vector<Locality>& localities(int rank) const {
    return placed_.at(assignment_.spec.layout.node_of(rank)).localities;
  }

  Binder& binder() { return binder_; }

 private:
  const PlacedRanks& placed(int node, const Environment& given);
  Environment launch_environment(Environment given) const;
  void avoid_dead_ends(Environment& environment);
  channel::ExecSpec compose(const std::vector<Program>& world,
                            const std::optional<env::RankPosition>& position, Environment given,
                            const Placement& placement);

  const Assignment& assignment_;
  Send send_;
  Binder binder_;
  CallerState state_;
  HostNetwork network_;
  bool has_named_dead_ends_ = false;
  std::map<std::vector<std::string>, std::string> paths_;  // by all that a search depends on
  bool has_warned_of_threads_ = false;
  std::map<int, PlacedRanks> placed_;  // several where a host has several names in the plan
};

}  // namespace instep::agent
