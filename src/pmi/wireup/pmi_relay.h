#pragma once

#include <memory>

#include "model/wireup.h"
#include "os/descriptor.h"
#include "os/event_loop.h"
#include "pmi/protocol/relay.h"

namespace instep::wireup {

// Stands between one rank and Slurm's pmi2 plugin or Hydra's proxy, to see it initialize, finalize
// and abort. `add_world` is not called on it. The loop and the host must outlive the result.
std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  pmi::Relay relay);

}  // namespace instep::wireup
