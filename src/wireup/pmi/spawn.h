#pragma once

// MPI_Comm_spawn, as PMI carries it.

#include "model/world.h"
#include "wireup/pmi/wire.h"

namespace instep::pmi {

struct SpawnRequest {
  std::vector<Program> programs;
  Fields preset;  // for the new world's store: how to reach the parent
};

// Adds a spawn message to `request`, and says whether that is now complete: PMI-1 sends one message
// for each program. Throws Error if the message is malformed.
bool read_spawn(const Message& message, SpawnRequest& request);

}  // namespace instep::pmi
