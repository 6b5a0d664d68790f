// Finds the interfaces of this host that lead to no other node, such as a container bridge.
#pragma once

#include "model/host_network.h"

namespace instep::os {

// `peers` are hosts of the launch, and `files` the library's settings. Neither is looked at, and
// the result is empty, unless an interface seems to be a dead end.
HostNetwork survey_network(const std::vector<std::string>& peers,
                           const std::vector<std::string>& files);

}  // namespace instep::os
