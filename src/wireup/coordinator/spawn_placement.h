// Chooses the nodes of a spawned world's ranks.
#pragma once

#include "model/world.h"

namespace instep::wireup {

struct NodeRoom {
  int slots = 0;  // 0: only a spawn that names the node may use it
  int ranks = 0;  // that run there now
};

// The place of a host among the launch's nodes.
using FindNode = std::function<std::optional<int>(std::string_view host)>;

// Ranks fill the free slots in the nodes' order, and then go round again. A program
// that names hosts keeps to those. Throws Error.
Layout place_spawned(const std::vector<Program>& programs, std::vector<NodeRoom> nodes,
                     const FindNode& find_node);

}  // namespace instep::wireup
