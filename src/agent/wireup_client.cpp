#include "agent/wireup_client.h"

#include <fmt/format.h>

#include "channel/codec.h"
#include "env/open_mpi_variables.h"
#include "env/rank_environment.h"
#include "model/family_traits.h"

namespace instep::agent {

void WireupClient::misbehaved(RankId rank, const Error& error) {
  agent_.failed(Error(fmt::format("rank {} on {} {}", rank.rank, assignment_.node.name, error.what()), error.advice()));
}

void WireupClient::show_help(const HelpMessage& help) {
  send_(HelpMessage{gathers_help_ ? help.topic : "", help.text});
}

// Every node of a collective has been in as many earlier ones of its kind and members.
std::string WireupClient::ticket_for(const wireup::Enter& request) {
  const std::string collective = fmt::format("{} {:x}", request.ticket, std::hash<std::string>()(channel::encode(request.members)));
  return fmt::format("{} {}", collective, ++rounds_[collective]);
}

void WireupClient::ask(wireup::Message request, OnReply on_reply) {
  const auto* enter = std::get_if<wireup::Enter>(&request);
  const std::string ticket = enter != nullptr ? ticket_for(*enter) : std::to_string(++last_ticket_);
  std::visit([&](auto& each) { if constexpr (requires { each.ticket; }) each.ticket = ticket; }, request);
  waiting_[ticket] = std::move(on_reply);
  send_(channel::Report(std::move(request)));
}

void WireupClient::hear(const wireup::Reply& reply) {
  if (const auto waiter = waiting_.extract(reply.ticket)) waiter.mapped()(reply);
}

void WireupClient::name_launcher(Environment& environment, bool takes_help) {
  const LaunchSpec& spec = assignment_.spec;
  const std::string& launch = assignment_.contact.launch;
  const auto choice = lookup(environment, "OMPI_MCA_orte_base_help_aggregate");
  gathers_help_ &= choice != "0" && choice != "false";
  if (!gathers_help_) environment.emplace("OMPI_MCA_opal_base_help_aggregate", "0");
  const bool has_pmix = offers(spec.protocol, Protocol::pmix);
  const bool expects_open_mpi = is_open_mpi(env::family_of_variables(spec));
  if (has_pmix && (expects_open_mpi || spec.protocol == Protocol::both))
    environment.merge(env::open_mpi_wire_up(spec, launch));
  // A rank that believes in a daemon also waits for it to end a debugger's hold.
  if (expects_open_mpi)
    environment.merge(env::open_mpi_contacts(spec, launch, takes_help && has_pmix && !spec.ranks_start_stopped));
}

}  // namespace instep::agent
