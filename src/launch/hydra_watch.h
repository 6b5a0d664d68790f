#pragma once

#include <functional>
#include <string>

namespace instep::launch {

// Hydra leaves the other nodes waiting for ever when a rank exits unfinalized. This stays beside
// the rank that `start` starts, and tells Hydra of its failure over the rank's own PMI socket.
// `name` is as in "rank 1 on n2". Returns the rank's status.
int watch_for_hydra(int socket, const std::string& name, const std::function<int()>& start);

}  // namespace instep::launch
