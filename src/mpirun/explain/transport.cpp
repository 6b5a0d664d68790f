// A connection counts only when ranks hold both its ends: one to a licence server is not MPI's.
#include "mpirun/explain/transport.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace instep::explain {

std::optional<std::string> TransportLog::observe(const std::string& node,
                                                 const NodeTraffic& traffic) {
  nodes_[node] = {.ports = traffic.ports, .why_idle = traffic.why_idle};
  const FabricPort* own_port = active_port(traffic.ports);
  if (traffic.uses_fabric && own_port != nullptr) fabric_ = own_port->kind;
  std::optional<std::string> warning;
  for (const auto& [ours, theirs] : traffic.tcp_links) {
    link_owners_[{ours, theirs}] = node;
    const auto other = link_owners_.find({theirs, ours});
    if (other == link_owners_.end() || other->second == node) continue;
    uses_tcp_ = true;
    // The reason is that of a node whose port is down, or else that of the first by name.
    const auto [first, second] = std::minmax(node, other->second);
    const bool is_second_down = active_port(nodes_[second].ports) == nullptr;
    const std::string& blamed = is_second_down ? second : first;
    const FabricPort* port = active_port(nodes_[first].ports);
    if (port == nullptr) port = active_port(nodes_[second].ports);
    if (port == nullptr || port->kind == "Slingshot" || nodes_[first].why_idle.empty() ||
        nodes_[second].why_idle.empty() || std::exchange(has_warned_, true)) {
      continue;
    }
    warning =
        fmt::format("ranks on {} and {} talk over TCP, while the {} port {} is idle; on {}, {}",
                    first, second, port->kind, port->name, blamed, nodes_[blamed].why_idle);
  }
  return warning;
}

std::string TransportLog::transport() const {
  if (!fabric_.empty()) return uses_tcp_ ? fabric_ + " and TCP" : fabric_;
  // Nodes without a port report nothing, and have no other way.
  return uses_tcp_ || nodes_.empty() ? "TCP" : "";
}

}  // namespace instep::explain
