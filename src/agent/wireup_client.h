// The host of the node's wire-up services. It tells the Agent what ranks do, and carries the
// services' requests to mpirun's coordinator.
#pragma once

#include "agent/node_context.h"
#include "model/family_traits.h"
#include "mpi/env/rank_environment.h"

namespace instep::agent {

class WireupClient final : public WireupHost {
 public:
  WireupClient(NodeContext& context, Agent& agent) : context_(context), agent_(agent) {}

  void initialized(RankId rank) override { agent_.initialized(rank); }
  void finalized(RankId rank) override { agent_.finalized(rank); }
  void aborted(RankId rank, int status) override { agent_.aborted(rank, status); }

  void misbehaved(RankId rank, const Error& error) override {
    agent_.failed(
        Error(fmt::format("rank {} on {} {}", rank.rank, context_.node.name, error.what()),
              error.advice()));
  }

  void show_help(const HelpMessage& help) override {
    context_.send(HelpMessage{gathers_help_ ? help.topic : "", help.text});
  }

  void ask(wireup::Message request, OnReply on_reply) override {
    const auto* enter = std::get_if<wireup::Enter>(&request);
    const std::string ticket =
        enter != nullptr ? ticket_for(*enter) : std::to_string(++last_ticket_);
    std::visit(
        [&](auto& each) {
          if constexpr (requires { each.ticket; }) each.ticket = ticket;
        },
        request);
    waiting_[ticket] = std::move(on_reply);
    context_.send(channel::Report(std::move(request)));
  }

  void hear(const wireup::Reply& reply) {
    if (const auto waiter = waiting_.extract(reply.ticket)) waiter.mapped()(reply);
  }

  // Adds what tells Open MPI who started it. `takes_help`: its PMIx server is ours.
  void name_launcher(Environment& environment, bool takes_help) {
    const LaunchSpec& spec = context_.spec;
    const std::string& launch = context_.assignment.contact.launch;
    gathers_help_ &= to_bool(value_of(environment, "OMPI_MCA_orte_base_help_aggregate")) != false;
    if (!gathers_help_) environment.emplace("OMPI_MCA_opal_base_help_aggregate", "0");
    const bool has_pmix = offers(spec.protocol, Protocol::pmix);
    const bool expects_open_mpi = is_open_mpi(env::family_of_variables(spec));
    if (has_pmix && (expects_open_mpi || spec.protocol == Protocol::both))
      environment.merge(env::open_mpi_wire_up(spec, launch));
    // A rank that believes in a daemon also waits for it to end a debugger's hold.
    if (expects_open_mpi)
      environment.merge(env::open_mpi_contacts(
          spec, launch, takes_help && has_pmix && !spec.ranks_start_stopped));
  }

 private:
  // Every node of a collective has been in as many earlier ones of its kind and members.
  std::string ticket_for(const wireup::Enter& request) {
    const std::string collective = fmt::format(
        "{} {:x}", request.ticket, std::hash<std::string>()(channel::encode(request.members)));
    return fmt::format("{} {}", collective, ++rounds_[collective]);
  }

  NodeContext& context_;
  Agent& agent_;
  std::map<std::string, OnReply> waiting_;   // by ticket
  std::map<std::string, long long> rounds_;  // by collective
  long long last_ticket_ = 0;
  bool gathers_help_ = true;
};

}  // namespace instep::agent
