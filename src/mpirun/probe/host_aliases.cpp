#include <netdb.h>

#include "mpirun/probe/facts.h"
#include "mpirun/probe/node_survey.h"
#include "slurm/node_names.h"

namespace instep::probe {
namespace {

// The host's addresses, and the name that each of those has.
std::vector<std::string> other_names_of(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<std::string> names;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    for (const int form : {NI_NUMERICHOST, NI_NAMEREQD}) {
      char text[NI_MAXHOST];
      if (getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, nullptr, 0, form) == 0)
        names.emplace_back(text);
    }
  }
  return names;
}

void ask_nodes_for_addresses(const Facts& facts, slurm::NodeNames& known) {
  NodeSurvey survey("addresses", slurm::components_of(*facts.job), facts.slurm, facts.environment);
  for (const auto& [name, addresses] :
       survey.ask<std::vector<std::string>>(0, std::chrono::seconds(60))) {
    const auto node = known.find(name);
    for (std::size_t at = 0; node && at < addresses.size(); ++at) known.add(addresses[at], *node);
  }
}

}  // namespace

void find_host_aliases(Facts& facts) {
  if (!facts.job) return;
  const slurm::NodeNames by_slurm(facts);
  slurm::NodeNames known = by_slurm;
  bool may_ask_nodes =
      !facts.slurm.srun.empty() && facts.job->from_record && !facts.settings.is_observing;
  const auto node_behind = [&](const std::string& host) -> std::optional<int> {
    const std::vector<std::string> names = other_names_of(host);
    const auto is_known = [&](const std::string& name) { return known.find(name).has_value(); };
    if (!names.empty() && std::ranges::none_of(names, is_known) &&
        std::exchange(may_ask_nodes, false)) {
      ask_nodes_for_addresses(facts, known);
    }
    const auto found = std::ranges::find_if(names, is_known);
    return found == names.end() ? std::nullopt : known.find(*found);
  };
  std::vector<const HostList*> lists{&facts.request.hosts};
  for (const Segment& segment : facts.request.segments) lists.push_back(&segment.hosts);
  for (const HostList* list : lists) {
    for (const HostEntry& entry : list->entries) {
      if (entry.kind != HostEntry::Kind::named || facts.machine.aliases.contains(entry.name) ||
          by_slurm.find(entry.name)) {
        continue;
      }
      const auto node = node_behind(entry.name);
      if (!node) return;  // The plan refuses it.
      facts.machine.aliases[entry.name] = facts.job->nodes[*node].name;
    }
  }
}

std::string addresses_here(std::string_view /*question*/) {
  return channel::encode(os::host_addresses());
}

}  // namespace instep::probe
