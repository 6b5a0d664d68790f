// Joins what the nodes have seen of their ranks' traffic.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/fabric.h"
#include "model/usage.h"

namespace instep::explain {

class TransportLog {
 public:
  void observe(const std::string& node, const NodeTraffic& traffic);
  // For MPI ranks on several nodes.
  Transport transport() const;

 private:
  std::map<std::pair<std::string, std::string>, std::string> link_owners_;
  std::optional<FabricPort> port_;  // an active one
  bool has_device_open_ = false;
  bool uses_tcp_ = false;
};

}  // namespace instep::explain
