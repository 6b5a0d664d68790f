// Joins what the nodes have seen of their ranks' traffic.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/fabric.h"

namespace instep::explain {

class TransportLog {
 public:
  // Returns a warning the first time that two nodes' ranks are seen to talk over TCP unasked,
  // beside an idle port.
  std::optional<std::string> observe(const std::string& node, const NodeTraffic& traffic);

  // "TCP", the fabric's kind, or both, for MPI ranks on several nodes. Empty if it was not seen.
  std::string transport() const;

 private:
  std::map<std::string, NodeTraffic> nodes_;
  std::map<std::pair<std::string, std::string>, std::string> link_owners_;
  std::string fabric_;
  bool uses_tcp_ = false;
  bool has_warned_ = false;
};

}  // namespace instep::explain
