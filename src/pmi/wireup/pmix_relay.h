#pragma once

#include <memory>
#include <optional>

#include "model/wireup.h"
#include "os/event_loop.h"
#include "pmi/protocol/pmix_tap.h"

namespace instep::wireup {

// Stands between one rank and Slurm's PMIx plugin or Open MPI's daemon. Left alone, the plugin
// misses a rank that exits without finalizing if it is the node's last, and otherwise answers that
// or an abort by killing the whole step without saying why. Null if `environment` names no server
// on loopback.
std::unique_ptr<Wireup> relay_pmix(os::EventLoop& loop, WireupHost& host,
                                   const Environment& environment,
                                   std::optional<pmi::UniverseMending> mending);

}  // namespace instep::wireup
