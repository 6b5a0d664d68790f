// The srun route: starts the rank that each of Slurm's tasks has come for.
#pragma once

#include "agent/exec_builder.h"
#include "agent/leftovers.h"
#include "agent/ranks.h"
#include "agent/wireup_client.h"

namespace instep::agent {

class TaskStarter {
 public:
  TaskStarter(os::EventLoop& loop, const Assignment& assignment, WireupClient& client, ExecBuilder& builder, Ranks& ranks, Leftovers& leftovers)
      : loop_(loop), assignment_(assignment), client_(client), builder_(builder), ranks_(ranks), leftovers_(leftovers) {}

  // `task` has the variables that Slurm gave the helper. Throws Error.
  void start(HelperLink& helper, Environment task);

 private:
  int rank_of(const Environment& task) const;
  std::unique_ptr<Wireup> relay(int rank, os::Descriptor plugin);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  WireupClient& client_;
  ExecBuilder& builder_;
  Ranks& ranks_;
  Leftovers& leftovers_;
  std::optional<std::optional<std::string>> mapping_;  // made once
};

}  // namespace instep::agent
