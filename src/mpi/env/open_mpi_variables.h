#pragma once

#include "mpi/env/rank_environment.h"

// What Open MPI's launcher tells its ranks through variables.
namespace instep::env {

// Those that describe a rank and its world.
void describe_to_open_mpi(const LaunchSpec& spec, const std::vector<Program>& programs,
                          const RankPosition& position, Environment& environment);

// Those that the library needs to take a PMIx server that is not its launcher's. `launch` is the
// same on all nodes, and tells this launch from others.
Environment open_mpi_wire_up(const LaunchSpec& spec, const std::string& launch);

// Those that name the launcher to version 4, which then sends it its help messages.
Environment open_mpi_contacts(const LaunchSpec& spec, const std::string& launch, bool takes_help);

}  // namespace instep::env
