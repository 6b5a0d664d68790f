// Works out how each rank starts: its program, variables, directory, limits and CPUs. Its streams
// and its wire-up are for the caller to add. Every call may throw Error.
#pragma once

#include "agent/binder.h"
#include "agent/library_settings.h"
#include "mpi/env/rank_environment.h"

namespace instep::agent {

class ExecBuilder {
 public:
  explicit ExecBuilder(NodeContext& context);

  // `given` has the variables of the rank's task, or else the agent's.
  channel::ExecSpec for_launched(int rank, Environment given);
  channel::ExecSpec for_spawned(const LocalWorld& local, int local_rank);

  // Of the launched world's ranks on this node, once one has been built.
  const std::vector<Locality>& localities() const { return placed_.localities; }
  Binder& binder() { return binder_; }
  LibrarySettings& library_settings() { return library_settings_; }

  // With --torch-env, rank 0's node chooses the port, and no rank starts before it is known.
  bool awaits_master_port() const {
    return context_.spec.sets_torch_variables && master_port_ == 0;
  }
  void set_master_port(int port) { master_port_ = port; }

 private:
  Environment environment_of(const Program& program, Environment given) const;
  channel::ExecSpec compose(const std::vector<Program>& world, const env::RankPosition& position,
                            Environment given, const RankPlacement& placement);

  NodeContext& context_;
  Binder binder_;
  CallerState state_;
  LibrarySettings library_settings_;
  std::map<std::vector<std::string>, std::string> paths_;  // by all that a search depends on
  int master_port_ = 0;
  bool has_warned_of_threads_ = false;
  PlacedRanks placed_;
};

}  // namespace instep::agent
