// The four ways to wire a rank up: our own PMI or PMIx server, or a relay to another's. The loop
// and the host must outlive each.
#pragma once

#include <memory>

#include "model/launch_spec.h"
#include "model/wireup.h"
#include "os/descriptor.h"
#include "os/event_loop.h"
#include "pmi/protocol/pmix_tap.h"

namespace instep::wireup {

// World N's store is called NAME_N, and libraries name files after it, so `name` must be unique on
// the node.
std::unique_ptr<Wireup> serve_pmi(os::EventLoop& loop, WireupHost& host, const std::string& name);

// Loads libpmix and starts its server, of which a process can have one. Its threads inherit the
// caller's signal mask. `directory` is private, and the caller removes it after the server is gone.
std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
                                   const std::string& directory);

// For one rank, to the server at the other end of a socket.
std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  std::unique_ptr<pmi::Tap> tap);

// For one rank, to the server that `environment` names. Null unless that is on loopback and of a
// tested version.
std::unique_ptr<Wireup> relay_pmix(os::EventLoop& loop, WireupHost& host,
                                   const Environment& environment, pmi::PmixAdditions additions);

}  // namespace instep::wireup
