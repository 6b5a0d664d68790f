// The srun route: starts the rank that each of Slurm's tasks has come for.
#pragma once

#include "agent/exec_builder.h"
#include "agent/ranks.h"
#include "agent/wireup_client.h"
#include "wireup/pmi/mapping.h"
#include "wireup/services/wireups.h"

namespace instep::agent {

class TaskStarter {
 public:
  TaskStarter(NodeContext& context, WireupClient& client, ExecBuilder& builder, Ranks& ranks)
      : context_(context), client_(client), builder_(builder), ranks_(ranks) {}

  // `task` has the variables that Slurm gave the helper. Throws Error.
  void start(HelperLink& helper, Environment task) {
    const int rank = rank_of(task);
    if (const auto store = lookup(task, "PMI_JOBID"))
      context_.leftovers.note_store(std::string(*store));
    Ranks::Start start{{0, rank}, builder_.for_launched(rank, std::move(task))};
    start.helper = &helper;
    // Only the pmi2 plugin gives a task a socket. A rank talks to the PMIx plugin by itself.
    if (os::Descriptor plugin = helper.connection->take_descriptor()) {
      start.relay = relay(rank, std::move(plugin));
      start.wireups = {start.relay.get()};
    }
    client_.name_launcher(start.exec.environment, false);
    ranks_.start(std::move(start));
  }

 private:
  int rank_of(const Environment& task) const {
    const Layout& layout = context_.spec.layout;
    const long long rank = to_integer(value_of(task, "SLURM_PROCID")).value_or(-1);
    if (rank < 0 || rank >= layout.size()) {
      throw Error(
          "SLURM_PROCID does not name one of the launch's " + counted(layout.size(), "rank"),
          "an srun argument of the site's or yours may have changed the number of tasks");
    }
    if (layout.node_of(static_cast<int>(rank)) != context_.node.index) {
      throw Error("Slurm put rank " + std::to_string(rank) + " on " + context_.node.name +
                      ", which is not where the plan has it",
                  "an srun argument of the site's or yours may have changed the distribution; see "
                  "--dry-run");
    }
    return static_cast<int>(rank);
  }

  std::unique_ptr<Wireup> relay(int rank, os::Descriptor plugin) {
    const LaunchSpec& spec = context_.spec;
    const auto rounds =
        traits_of(spec.family).needs_whole_map ? pmi::Rounds::all : pmi::Rounds::one_if_too_long;
    if (!mapping_) mapping_ = pmi::process_mapping(spec.layout, rounds);
    const pmi::SlurmPlugin slurm{
        static_cast<int>(program_of(spec.programs, rank)), spec.universe_size, *mapping_,
        is_on(spec, Workaround::pmi2_answers), is_on(spec, Workaround::pmi2_line_length)};
    return wireup::relay_pmi(context_.loop, client_, std::move(plugin),
                             {client_, {0, rank}, slurm});
  }

  NodeContext& context_;
  WireupClient& client_;
  ExecBuilder& builder_;
  Ranks& ranks_;
  std::optional<std::optional<std::string>> mapping_;  // made once
};

}  // namespace instep::agent
