// A connection counts only when ranks hold both its ends: one to a licence server is not MPI's.
#include "mpirun/explain/transport.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace instep::explain {

void TransportLog::observe(const std::string& node, const NodeTraffic& traffic) {
  if (const FabricPort* port = active_port(traffic.ports)) port_ = *port;
  has_device_open_ |= traffic.has_device_open;
  for (const auto& [ours, theirs] : traffic.tcp_links) {
    link_owners_[{ours, theirs}] = node;
    const auto other = link_owners_.find({theirs, ours});
    uses_tcp_ |= other != link_owners_.end() && other->second != node;
  }
}

Transport TransportLog::transport() const {
  if (!port_) return {"TCP", "TCP"};
  const std::string port = port_->kind + " port " + port_->name;
  if (uses_tcp_)
    return {"TCP", "the ranks are connected by TCP, although the " + port + " is active"};
  if (!has_device_open_) return {"", "no connection between the ranks was seen"};
  return {port_->kind,
          "possibly the " + port + ": its device is open, and no TCP connection was seen"};
}

}  // namespace instep::explain
