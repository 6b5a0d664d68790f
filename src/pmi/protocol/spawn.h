#pragma once

// MPI_Comm_spawn, as PMI carries it.

#include <vector>

#include "model/world.h"
#include "pmi/protocol/wire.h"

namespace instep::pmi {

struct SpawnRequest {
  std::vector<Program> programs;
  Fields preset;  // for the new world's store: how to reach the parent
};

// Adds a spawn message to `request`, and says whether that is now complete: PMI-1 sends one message
// for each program. Throws Error if the message is malformed.
bool read_spawn(const Message& message, SpawnRequest& request);

// A spawned program, completed by what it takes from its parent's.
Program inherit_from(const Program& parent, Program spawned);

// A PMI-1 spawn message that starts `stand_in` in the program's place, with arguments from which
// read_stand_in gets the world's number and the program back.
std::string spawn_through(const std::string& stand_in, int world, const Message& message);
std::optional<std::pair<int, Program>> read_stand_in(const std::vector<std::string>& arguments);

}  // namespace instep::pmi
